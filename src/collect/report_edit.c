/* Edits a process from what was reported of it. */
#include "collect/reported.h"

#define TICK_US (10 * MILLISECOND) /* of /proc, whose figures these are made to equal */

enum { MOST_CGROUP_SETS = 1024, TRIFLING_FAULTS = 256 };

static struct process_stat stat_of(const struct processes *ps, const struct reported *p)
{
    const struct process_report *now = &p->now;
    const uint64_t *c = p->counters;
    int64_t run_us = (int64_t)(c[TASK_RUN_NS] / 1000);
    int64_t start_us = (int64_t)(now->start_ns / 1000) + ps->reports->clock_offset_us;
    double ticked = (double)(c[TASK_USER_NS] + c[TASK_SYSTEM_NS]);
    int64_t system_us =
        ticked > 0 ? (int64_t)((double)run_us * (double)c[TASK_SYSTEM_NS] / ticked) : 0;
    struct process_stat stat = {
        .state = (char)(p->tracked.gone_us && now->state != 'Z' ? 'X' : now->state),
        .is_kernel_thread = now->is_kernel_thread,
        .pid = p->tracked.pid,
        .ppid = (int32_t)now->ppid,
        .start_us = p->tracked.born_in_view ? start_us : start_us - start_us % TICK_US,
        .user_us = (run_us - system_us) / TICK_US * TICK_US,
        .system_us = system_us / TICK_US * TICK_US,
        .minor_faults = (int64_t)c[TASK_MINOR_FAULTS],
        .major_faults = (int64_t)c[TASK_MAJOR_FAULTS],
        .priority = now->priority,
        .nice = now->nice,
        .threads = now->has_exited ? 1 : now->threads,
        .last_cpu = now->cpu,
        .virtual_bytes = p->tracked.gone_us ? 0 : (int64_t)now->virtual_pages * ps->page_bytes,
        .rss_pages = (int64_t)now->rss_pages,
        .exit_code = now->has_exited ? exit_code_of(now->exit_status) : -1,
    };

    memcpy(stat.command, now->command, sizeof(now->command));
    stat.image = hash_text(stat.command, now->image);
    return stat;
}

static struct span cgroups_of(struct processes *ps, const struct reported *p)
{
    struct map *known = &ps->reports->cgroups_by_sign;
    struct span text = span_of(map_get(known, p->now.cgroups));

    if (text.at || p->tracked.gone_us)
        return text;
    text = tracked_read(ps, p->tracked.pid, "cgroup");
    if (known->count >= MOST_CGROUP_SETS)
        map_free(known, free);
    if (text.len > 0)
        map_put(known, p->now.cgroups, mem_text_n(text.at, text.len));
    return text;
}

static uint64_t identity_of(const struct reported *p)
{
    return hash_span((struct span){p->now.command, sizeof(p->now.command)},
                     p->now.image ^ ((uint64_t)p->now.ppid << 32 | p->now.uid));
}

static void edit_who(struct processes *ps, struct reported *p, const struct process_stat *stat,
                     struct editor *ed)
{
    struct tracked *t = &p->tracked;
    uint64_t identity = identity_of(p);
    /* Also once the texts were forgotten, so that its short-lived children find theirs. */
    bool moved = !t->process || p->cgroups != p->now.cgroups ||
                 !map_get(&ps->reports->cgroups_by_sign, p->now.cgroups);
    /* The sign has only the first 64 CPUs, and their number. */
    bool repinned =
        !t->process || p->cpus != p->now.cpus || (p->refreshed && ps->reports->has_many_cpus);

    if (!moved && !repinned && !t->needs_identity && identity == p->identity)
        return;
    tracked_identify(ps, t, stat,
                     &(struct sighting){p->now.uid, moved ? cgroups_of(ps, p) : NO_SPAN,
                                        repinned && !t->gone_us},
                     ed);
    p->identity = identity;
    p->cgroups = p->now.cgroups;
    p->cpus = p->now.cpus;
}

static void edit_counter(struct reported *p, enum process_field field, uint64_t value,
                         struct editor *ed)
{
    edit_field(ed, p->tracked.process, field, (int64_t)value, p->tracked.born_in_view);
}

void reported_edit(struct processes *ps, struct reported *p, struct editor *ed)
{
    struct tracked *t = &p->tracked;
    const struct process_stat stat = stat_of(ps, p);
    bool first = !t->process;

    edit_who(ps, p, &stat, ed);
    edit_counter(p, PF_CPU_US, (uint64_t)t->clock_ns / 1000, ed);
    edit_counter(p, PF_WAIT_US, p->counters[TASK_WAIT_NS] / 1000, ed);
    bool unsampled = first && stat.state == 'X' && stat.exit_code >= 0; /* no sample will show it */

    if (unsampled) {
        if (p->tasks > 0 || ed->batch.kind != BATCH_SAMPLE) /* else it is ended at once */
            edit_counter(p, PF_STATE, 'X', ed);
        if (p->counters[TASK_MINOR_FAULTS] > TRIFLING_FAULTS)
            edit_counter(p, PF_MINOR_FAULTS, p->counters[TASK_MINOR_FAULTS], ed);
    } else {
        edit_process_stat(ed, t->process, &stat, t->born_in_view);
    }
    if (!t->gone_us || (!first && stat.state == 'Z'))
        tracked_update_sizes(ps, t, &stat, ed, first);
    else if (first && p->now.peak_rss_pages > 0)
        edit_counter(p, PF_RSS_KIB, p->now.peak_rss_pages * (uint64_t)ps->page_bytes / 1024, ed);
    edit_counter(p, PF_READ_BYTES, p->counters[TASK_READ_BYTES], ed);
    edit_counter(p, PF_WRITE_BYTES, p->counters[TASK_WRITE_BYTES], ed);
    tracked_note_output(t, (int64_t)p->counters[TASK_OUTPUT_BYTES], ed);
    if (unsampled)
        edit_counter(p, PF_EXIT_CODE, (uint64_t)stat.exit_code, ed);
    tracked_note_blocked(ps, t, p->blocked_tasks, (int32_t)p->blocked_tid, ed);
    edit_field_add(ed, t->process, PF_RECEIVED_BYTES, (int64_t)p->traffic.received);
    edit_field_add(ed, t->process, PF_SENT_BYTES, (int64_t)p->traffic.sent);
    tracked_stir_cgroups(t);
    p->traffic = (struct traffic){0};
    p->refreshed = p->reported = false;
    t->skims = 0;
    t->read_clock_ns = t->clock_ns;
}

bool reported_did_more_than_compute(const struct reported *p)
{
    const int64_t *edited = p->tracked.process->values;
    const uint64_t *c = p->counters;

    return p->blocked_tasks || process_knows(p->tracked.process, PF_WAIT_CHANNEL) ||
           (int64_t)c[TASK_READ_BYTES] > edited[PF_READ_BYTES] ||
           (int64_t)c[TASK_WRITE_BYTES] > edited[PF_WRITE_BYTES] ||
           (int64_t)c[TASK_MAJOR_FAULTS] > edited[PF_MAJOR_FAULTS] ||
           (int64_t)c[TASK_MINOR_FAULTS] > edited[PF_MINOR_FAULTS] + TRIFLING_FAULTS ||
           p->traffic.received || p->traffic.sent;
}

bool reported_may_skim(const struct reported *p)
{
    const struct tracked *t = &p->tracked;

    return tracked_is_ticking_over(t) && !t->gone_us &&
           (p->now.state == 'S' || p->now.state == 'R') && !reported_did_more_than_compute(p) &&
           p->identity == identity_of(p) && p->cgroups == p->now.cgroups && p->cpus == p->now.cpus;
}

void reported_skim(struct reported *p, struct editor *ed)
{
    struct tracked *t = &p->tracked;

    edit_counter(p, PF_CPU_US, (uint64_t)t->clock_ns / 1000, ed);
    edit_counter(p, PF_WAIT_US, p->counters[TASK_WAIT_NS] / 1000, ed);
    tracked_stir_cgroups(t);
    t->read_clock_ns = t->clock_ns;
    t->skims++;
}
