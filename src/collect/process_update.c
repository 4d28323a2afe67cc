/* Brings one process up to date from its files. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/tracked.h"

/* A young process is often about to exec, to set its title or to be moved to its cgroup. */
#define YOUNG_US (2 * SECOND)

#define TICKING_OVER_NS 10000000

enum { MOST_CPUS = 8192, READS_PER_CHECK = 4, READS_BETWEEN_CGROUPS = 16 };

static bool has_cpu(const unsigned long *mask, long cpu)
{
    return mask[cpu / LONG_BIT] >> cpu % LONG_BIT & 1;
}

static struct span allowed_cpus(int32_t pid, char *text, size_t size)
{
    unsigned long mask[MOST_CPUS / LONG_BIT];
    /* The system call says how much of the mask the kernel has; the library's wrapper does not. */
    long cpus = CHAR_BIT * syscall(SYS_sched_getaffinity, pid, sizeof(mask), mask);
    size_t len = 0;

    for (long cpu = 0; cpu < cpus && len + 16 < size; cpu++) {
        long first = cpu;

        if (!has_cpu(mask, cpu))
            continue;
        while (cpu + 1 < cpus && has_cpu(mask, cpu + 1))
            cpu++;
        len += (size_t)snprintf(text + len, size - len, "%s%ld", len ? "," : "", first);
        if (cpu > first)
            len += (size_t)snprintf(text + len, size - len, "-%ld", cpu);
    }
    return len ? (struct span){text, len} : NO_SPAN;
}

/* The folder's owner is the effective user, even where the files in it belong to root. */
static bool read_uid(const struct processes *ps, int32_t pid, int64_t *uid)
{
    char name[16];
    struct stat folder;

    snprintf(name, sizeof(name), "%d", pid);
    if (fstatat(ps->proc_fd, name, &folder, 0) != 0)
        return false;
    *uid = folder.st_uid;
    return true;
}

static void read_cmdline(struct processes *ps, struct tracked *t)
{
    struct cmdline_request request = {.pid = t->pid};

    cmdlines_read(&ps->cmdlines, ps->proc_fd, &request, 1);
    t->cmdline = request.text;
}

static void update_identity(struct processes *ps, struct tracked *t,
                            const struct process_stat *stat, struct editor *ed, bool ran)
{
    struct identity who = t->process ? version_identity(t->process->version)
                                     : (struct identity){.pid = t->pid, .uid = -1};
    bool renamed = !span_is(who.texts[PT_COMMAND], stat->command);
    /* A process that is exiting has let go of its memory, and with it of its command line. */
    bool has_cmdline = !stat->is_kernel_thread && stat->virtual_bytes > 0;
    bool execed = t->process && stat->image != t->image;
    int64_t old_uid = who.uid;
    char cpus[1024];

    if (execed && has_cmdline && !t->cmdline)
        read_cmdline(ps, t);
    if (t->cmdline && *t->cmdline)
        who.texts[PT_CMDLINE] = span_of(t->cmdline);
    else if (renamed)
        who.texts[PT_CMDLINE] = NO_SPAN;
    who.ppid = stat->ppid;
    who.start_us = stat->start_us;
    who.texts[PT_COMMAND] = span_of(stat->command);
    if ((has_cmdline && ran) || !t->process)
        read_uid(ps, t->pid, &who.uid);
    struct span allowed = ps->has_clocks ? allowed_cpus(t->pid, cpus, sizeof(cpus)) : NO_SPAN;
    bool wants_cgroup =
        t->needs_identity || execed || !ran || t->reads % READS_BETWEEN_CGROUPS == 0;
    struct span cgroups = wants_cgroup && (stat->state != 'Z' || !t->process)
                              ? tracked_read(ps, t->pid, "cgroup")
                              : NO_SPAN;

    if (allowed.at)
        who.texts[PT_ALLOWED_CPUS] = allowed;
    if (cgroups.at)
        who.texts[PT_CGROUP] = parse_cgroup(cgroups);
    if (who.uid != old_uid)
        users_note(&ps->users, who.uid);
    t->io_denied &= who.uid == old_uid && !execed;
    t->process = edit_identity(ed, t->process, &who);
    t->image = stat->image;
    t->due = has_cmdline && !t->cmdline && (execed || (t->needs_identity && t->due));
    t->needs_identity = t->due || (has_cmdline && (ed->batch.time_us - stat->start_us < YOUNG_US ||
                                                   (t->needs_identity && !t->cmdline)));
    mem_replace_text(&t->cmdline, NULL);
}

/* stat has the resident size too, but only as an estimate that can be off by megabytes. */
static void update_sizes(struct processes *ps, struct tracked *t, const struct process_stat *stat,
                         struct editor *ed, bool anyway)
{
    const int64_t signs[] = {stat->rss_pages, stat->virtual_bytes, stat->minor_faults,
                             stat->major_faults};
    uint32_t sign = (uint32_t)hash_span((struct span){(const char *)signs, sizeof(signs)}, 0);
    struct process_sizes sizes = {0};

    if (sign == t->size_sign && !anyway)
        return;
    if (stat->virtual_bytes == 0 || parse_statm(tracked_read(ps, t->pid, "statm"), &sizes))
        edit_process_sizes(ed, t->process, &sizes, ps->page_bytes);
    t->size_sign = sign;
}

static void update_io(struct processes *ps, struct tracked *t, struct editor *ed)
{
    static const enum process_field fields[] = {PF_READ_BYTES, PF_WRITE_BYTES};
    int64_t bytes[2];

    if (t->io_denied)
        return;
    /* Most processes never touch a disk, and their file is not worth its pinned memory. */
    struct span text = t->io_bytes[0] || t->io_bytes[1] ? tracked_read_kept(ps, t, FILE_IO)
                                                        : tracked_read(ps, t->pid, "io");

    if (!parse_process_io(text, &bytes[0], &bytes[1])) {
        t->io_denied |= !text.at && (errno == EACCES || errno == EPERM);
        return;
    }
    for (int i = 0; i < 2; i++) {
        /* Waiting for a child adds its whole I/O, which was already booked to the child. */
        int64_t own = process_knows(t->process, fields[i]) ? t->process->values[fields[i]] : 0;

        t->children_io_bytes[i] = CLAMP(t->children_io_bytes[i], 0, MAX(bytes[i] - own, 0));
        t->io_bytes[i] = bytes[i];
        edit_field(ed, t->process, fields[i], bytes[i] - t->children_io_bytes[i], t->born_in_view);
    }
}

/* Most of what runs on a node wakes briefly, again and again, as the same process. Its user, its
 * CPUs and its first I/O are then checked at every fourth read, and once more when it falls quiet.
 */
static bool is_ticking_over(const struct tracked *t, const struct process_stat *stat)
{
    return t->clock_ns != t->read_clock_ns && t->ran_before && !t->needs_identity &&
           t->clock_ns - t->thorough_clock_ns < TICKING_OVER_NS &&
           t->reads % READS_PER_CHECK != 0 && stat->image == t->image &&
           stat->ppid == t->process->version->ppid && stat->state != 'Z';
}

bool tracked_update(struct processes *ps, struct tracked *t, struct editor *ed)
{
    struct process_stat stat;
    bool first = !t->process;
    /* One that has not run can only have been changed from outside. */
    bool ran = first || t->due || t->clock_ns != t->read_clock_ns || !ps->has_clocks;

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
    bool thorough = first || !is_ticking_over(t, &stat);

    if (thorough)
        update_identity(ps, t, &stat, ed, ran);
    edit_field(ed, t->process, PF_CPU_US, t->clock_ns / 1000, t->born_in_view);
    if (ran)
        tracked_update_wait(ps, t, stat.threads, 0, ed);
    edit_process_stat(ed, t->process, &stat, t->born_in_view);
    update_sizes(ps, t, &stat, ed, first);
    /* Only a sample knows which children have gone, whose I/O is now in their parent's. */
    bool in_sample = ed->batch.kind == BATCH_SAMPLE;

    if (ran && (in_sample || stat.children_us == 0) &&
        (thorough || t->io_bytes[0] || t->io_bytes[1]))
        update_io(ps, t, ed);
    t->thorough_clock_ns = thorough ? t->clock_ns : t->thorough_clock_ns;
    t->unexplained_us += stat.children_us - t->children_us;
    t->children_us = stat.children_us;
    t->read_clock_ns = t->clock_ns;
    t->reads = t->reads == UINT8_MAX ? READS_BETWEEN_CGROUPS : t->reads + 1;
    /* One that is woken, or continued, changes its state before it gets to run. */
    t->due |= stat.state == 'R' || stat.state == 'D' || !thorough || !in_sample;
    return true;
}
