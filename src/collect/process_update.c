/* Brings one process up to date from its files. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "collect/tracked.h"

enum { READS_BETWEEN_CGROUPS = 8 };

/* The folder's owner is the effective user, even where the files in it belong to root. */
static int64_t read_uid(const struct processes *ps, int32_t pid)
{
    char name[16];
    struct stat folder;

    snprintf(name, sizeof(name), "%d", pid);
    return fstatat(ps->proc_fd, name, &folder, 0) == 0 ? (int64_t)folder.st_uid : -1;
}

static void update_identity(struct processes *ps, struct tracked *t,
                            const struct process_stat *stat, struct editor *ed, bool ran)
{
    struct sighting sighting = {.uid = -1, .check_cpus = ps->has_clocks};
    struct tracked *parent = t->process && t->process->version->ppid == stat->ppid
                                 ? NULL
                                 : map_get(&ps->by_pid, (uint64_t)stat->ppid);

    if (parent)
        parent->is_parent = true;
    if ((stat->virtual_bytes > 0 && ran) || !t->process)
        sighting.uid = read_uid(ps, t->pid);
    if ((t->needs_identity || stat->image != t->image || !ran ||
         t->reads % READS_BETWEEN_CGROUPS == 0) &&
        (stat->state != 'Z' || !t->process))
        sighting.cgroups = tracked_read(ps, t->pid, "cgroup");
    tracked_identify(ps, t, stat, &sighting, ed);
}

void tracked_book_io(struct tracked *t, struct editor *ed)
{
    static const enum process_field fields[] = {PF_READ_BYTES, PF_WRITE_BYTES};

    for (int i = 0; i < 2; i++) {
        /* Waiting for a child adds its whole I/O, which was already booked to the child. */
        int64_t own = process_knows(t->process, fields[i]) ? t->process->values[fields[i]] : 0;

        t->children_io_bytes[i] = CLAMP(t->children_io_bytes[i], 0, MAX(t->io_bytes[i] - own, 0));
        edit_field(ed, t->process, fields[i], t->io_bytes[i] - t->children_io_bytes[i],
                   t->born_in_view);
    }
    t->io_unbooked = false;
}

static void update_io(struct processes *ps, struct tracked *t, struct editor *ed)
{
    int64_t bytes[2];

    /* With BPF the children have rows of their own, and nothing tells their I/O from a parent's. */
    if (t->io_denied || ps->reports)
        return;
    /* Most processes never touch a disk, and their file is not worth its pinned memory. */
    struct span text = t->io_bytes[0] || t->io_bytes[1] ? tracked_read_kept(ps, t, FILE_IO)
                                                        : tracked_read(ps, t->pid, "io");

    if (!parse_process_io(text, &bytes[0], &bytes[1])) {
        t->io_denied |= !text.at && (errno == EACCES || errno == EPERM);
        return;
    }
    memcpy(t->io_bytes, bytes, sizeof(bytes));
    if (span_keyed_integer(text, "wchar:", &bytes[0]))
        tracked_note_output(t, bytes[0], ed);
    t->io_unbooked = true;
    if (!t->is_waiter) /* else it waits until all of the children that have gone are known */
        tracked_book_io(t, ed);
}

bool tracked_update(struct processes *ps, struct tracked *t, struct editor *ed)
{
    struct process_stat stat;
    bool first = !t->process;
    /* One that has not run can only have been changed from outside. */
    bool ran = first || t->due || t->skims || t->clock_ns != t->read_clock_ns || !ps->has_clocks;

    struct span text = tracked_read_kept(ps, t, FILE_STAT);

    if (!text.at && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        facts_set(&ed->facts, FACT_BLIND_PREFIX "files", "some processes could not be read: %s",
                  strerror(errno));
        t->due = true;
        return true;
    }
    if (!parse_process_stat(text, &stat) || stat.state == 'X' ||
        (!first && stat.start_us != t->process->version->start_us))
        return false;
    if (!ps->has_clocks)
        t->clock_ns = (stat.user_us + stat.system_us) * 1000;
    if (first) {
        /* An old process that only now shows has not used its whole life's CPU time just now. */
        t->born_in_view &= stat.start_us >= ed->state.interval_start_us - 2 * SECOND;
        t->children_us = t->born_in_view ? 0 : stat.children_us;
    }
    update_identity(ps, t, &stat, ed, ran);
    edit_field(ed, t->process, PF_CPU_US, t->clock_ns / 1000, t->born_in_view);
    if (ran)
        tracked_update_wait(ps, t, stat.threads, 0, ed);
    edit_process_stat(ed, t->process, &stat, t->born_in_view);
    tracked_update_sizes(ps, t, &stat, ed, first);
    /* Only a sample knows which children have gone, whose I/O is now in their parent's. */
    bool in_sample = ed->batch.kind == BATCH_SAMPLE;
    bool in_stall = !in_sample && ps->look_stands_for_us > 0;

    if (!ps->reports)
        exits_note_gain(ps, t, stat.children_us - t->children_us);
    t->children_us = stat.children_us;
    /* An exec holds a lock that reading the I/O needs, and may wait for a dead file server. */
    if (ran && (in_sample || stat.children_us == 0) && !(stat.state == 'D' && stat.may_be_in_exec))
        update_io(ps, t, ed);
    if (t->thread_table &&
        (in_stall || process_knows(t->process, PF_WAIT_CHANNEL) || stat.state == 'D'))
        tracked_update_blocked_threads(ps, t, ed);
    else
        tracked_note_blocked(ps, t, stat.state == 'D', t->pid, ed);
    tracked_stir_cgroups(t);
    t->skims = 0;
    t->read_clock_ns = t->clock_ns;
    t->reads = t->reads == UINT8_MAX ? READS_BETWEEN_CGROUPS : t->reads + 1;
    /* One that is woken, or continued, changes its state before it gets to run. */
    t->due |= stat.state == 'R' || process_knows(t->process, PF_WAIT_CHANNEL) || !in_sample;
    return true;
}
