/* What is read of a process in the same way, however it was found. */
#include <stdio.h>

#include "collect/tracked.h"

#define WOBBLE_US 500
#define OUTPUT_STEP_KIB 256
#define GROWTH_KIB 256
#define READS_AFTER_GROWTH 4

int32_t tracked_run_us(const struct tracked *t)
{
    return (int32_t)CLAMP((t->clock_ns - t->read_clock_ns) / 1000, 0, INT32_MAX);
}

bool tracked_is_ticking_over(const struct tracked *t)
{
    int32_t run_us = tracked_run_us(t);

    return t->process && run_us > 0 && t->last_run_us > 0 && !t->due && !t->needs_identity &&
           t->unskimmed_reads == 0 &&
           run_us < MIN(TICKING_OVER_US, (int64_t)t->last_run_us * 3 / 2 + WOBBLE_US);
}

/* stat has the resident size too, but only as an estimate that can be off by megabytes. */
void tracked_update_sizes(struct processes *ps, struct tracked *t, const struct process_stat *stat,
                          struct editor *ed, bool anyway)
{
    const int64_t signs[] = {stat->rss_pages, stat->virtual_bytes, stat->minor_faults,
                             stat->major_faults};
    uint32_t sign = (uint32_t)hash_span((struct span){(const char *)signs, sizeof(signs)}, 0);
    struct process_sizes sizes = {0};
    int64_t before_kib = t->process->values[PF_RSS_KIB];

    t->unskimmed_reads -= t->unskimmed_reads > 0;
    if (sign == t->size_sign && !anyway)
        return;
    if (stat->virtual_bytes == 0 || parse_statm(tracked_read(ps, t->pid, "statm"), &sizes))
        edit_process_sizes(ed, t->process, &sizes, ps->page_bytes);
    t->size_sign = sign;
    if (before_kib > 0 && t->process->values[PF_RSS_KIB] - before_kib >= GROWTH_KIB)
        t->unskimmed_reads = READS_AFTER_GROWTH;
}

/* It is there to tell who fills a tmpfs, which the count of bytes for the disk does not. */
void tracked_note_output(struct tracked *t, int64_t bytes, struct editor *ed)
{
    if (bytes / 1024 - t->process->values[PF_OUTPUT_KIB] >= OUTPUT_STEP_KIB)
        edit_field(ed, t->process, PF_OUTPUT_KIB, bytes / 1024, t->born_in_view);
}

/* The kernel's own count of this time, delay accounting, is off unless someone has switched it on.
 * So each look at the states stands for the time since the look before. */
void tracked_note_blocked(struct processes *ps, struct tracked *t, int64_t threads, int32_t tid,
                          struct editor *ed)
{
    struct span channel = NO_SPAN;
    char name[40];

    if (threads == 0) {
        edit_field_unknown(ed, t->process, PF_WAIT_CHANNEL);
        return;
    }
    int64_t lived_us = ed->batch.time_us - t->process->version->start_us;

    edit_field_add(ed, t->process, PF_BLOCKED_US, threads * MIN(ps->look_stands_for_us, lived_us));
    if (tid == 0 && process_knows(t->process, PF_WAIT_CHANNEL))
        return;
    if (ps->channels_left > 0) {
        ps->channels_left--;
        snprintf(name, sizeof(name), "task/%d/wchan", tid);
        channel = span_trim(tracked_read(ps, t->pid, name));
    }
    span_split(&(struct span){channel.at, channel.len}, '.',
               &channel); /* the compiler's suffixes */
    /* It reads "0" for another user's task, and for one that has woken meanwhile. */
    edit_field(ed, t->process, PF_WAIT_CHANNEL,
               channel.len > 1 ? facts_set_channel(&ed->facts, channel) : 0, true);
}

void tracked_stir_cgroups(const struct tracked *t)
{
    const int64_t *used = t->process->used;

    membership_stir(t->membership,
                    used[USE_READ_BYTES] || used[USE_WRITE_BYTES]
                        ? SECOND
                        : used[USE_CPU_US] + used[USE_WAIT_US] + used[USE_BLOCKED_US]);
}
