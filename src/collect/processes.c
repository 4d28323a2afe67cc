#include "collect/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "collect/tracked.h"
#include "parse/cpu.h"

#define FOLLOWED_CORES 0.05F
/* In a burst, a process that ran this long may be its culprit, so its name must be current. */
#define NOTABLE_RUN_NS 10000000
/* Less than this makes neither a culprit nor a victim, and is left for the next sample. */
#define TRIFLE_US (3 * MILLISECOND)
#define UNSEEN_MEMORY_MS 3000.0
#define CULPRIT_SHARE 0.25 /* the least of a burst that its maker takes */

enum {
    /* Swapping and renicing change a process that never runs, so a few are read at each sample. */
    REFRESHED_PER_SAMPLE = 8,
    FEWEST_SAMPLES_PER_REFRESH = 10,
    MOST_SAMPLES_PER_REFRESH = 300,
    IDLE_SAMPLES_BEFORE_CLOSING = 5,
    IDLE_SAMPLES_BEFORE_DORMANT = 15,
    FEW_PROCESSES = 256,
    UNSEEN_RUN_MS = 30, /* beyond the rounding of the node's counter */
    MOST_KEPT_FDS = 3 * 512,
    MOST_FOLLOWED_THREADS = 512, /* reading a clock visits each thread */
};

static bool sees_own_namespace(int proc_fd)
{
    char self[16] = "";
    int64_t ns;

    return readlinkat(proc_fd, "self", self, sizeof(self) - 1) > 0 &&
           strtol(self, NULL, 10) == getpid() && process_clock_ns(getpid(), &ns);
}

static void describe_sight(struct processes *ps, fact_list *facts)
{
    facts_set(facts, FACT_UID, "%u", geteuid());
    users_note(&ps->users, geteuid());
    if (geteuid() != 0)
        facts_set(facts, FACT_BLIND_PREFIX "privilege",
                  "other users' I/O and arguments are not recorded; recording as root adds them");
    if (!tracked_read(ps, getpid(), "schedstat").at && ps->has_clocks)
        facts_set(facts, FACT_BLIND_PREFIX "wait",
                  "the kernel keeps no run-queue wait (CONFIG_SCHED_INFO), so victims go unnamed");
}

struct processes *processes_open(struct files files, struct editor *ed, struct err *e)
{
    int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (proc_fd < 0) {
        err_format(e, "cannot open /proc: %s", strerror(errno));
        return NULL;
    }
    struct processes *ps = NEW(struct processes);
    size_t file_limit = io_raise_file_limit();
    int64_t running, last_pid = 0;

    ps->proc_fd = proc_fd;
    ps->files = files;
    ps->has_clocks = sees_own_namespace(proc_fd);
    ps->page_bytes = sysconf(_SC_PAGESIZE);
    ps->most_kept_fds = MIN(file_limit - MIN(file_limit, 64), MOST_KEPT_FDS);
    /* lxcfs and sandboxes make up loadavg. A true one is at or just past this program's pid. */
    parse_loadavg_tasks(files_get(&files, "/proc/loadavg"), &running, &last_pid);
    ps->hides_last_pid = last_pid < getpid();
    describe_sight(ps, &ed->facts);
    return ps;
}

void processes_close(struct processes *ps)
{
    if (!ps)
        return;
    VEC_EACH(t, ps->all)
        tracked_free(ps, *t);
    VEC_FREE(ps->all);
    VEC_FREE(ps->followed);
    map_free(&ps->by_pid, NULL);
    cmdlines_close(&ps->cmdlines);
    users_close(&ps->users);
    close(ps->proc_fd);
    free(ps);
}

static void read_clock(struct processes *ps, struct tracked *t, int64_t now_us)
{
    int64_t ns;

    if (t->gone_us)
        return;
    /* A clock that fell belongs to a new process with the same pid. */
    if (!process_clock_ns(t->pid, &ns) || ns < t->clock_ns) {
        t->gone_us = now_us;
        return;
    }
    ps->seen_run_ns += ns - t->clock_ns;
    t->clock_ns = ns;
    t->clock_read_us = now_us;
}

void processes_follow(struct processes *ps, int64_t now_us)
{
    VEC_EACH(t, ps->followed)
        read_clock(ps, *t, now_us);
}

static void consider_following(struct processes *ps, struct tracked *t, int64_t since_us)
{
    const struct process *p = t->process;
    int64_t threads = MAX(p->values[PF_THREADS], 1);
    int64_t lived_us = t->clock_read_us - MAX(since_us, p->version->start_us);

    t->cores = (float)p->used[USE_CPU_US] / (float)MAX(lived_us, 10 * MILLISECOND);
    if (t->followed || t->cores < FOLLOWED_CORES || !ps->has_clocks ||
        ps->followed_threads + threads > MOST_FOLLOWED_THREADS)
        return;
    t->followed = true;
    ps->followed_threads += threads;
    VEC_PUSH(ps->followed, t);
}

static bool has_run(const struct processes *ps, const struct tracked *t)
{
    return t->clock_ns != t->read_clock_ns || !ps->has_clocks;
}

static void read_cmdlines_ahead(struct processes *ps, bool only_new)
{
    VEC(struct cmdline_request) requests = {0};

    VEC_EACH(t, ps->all)
        if ((*t)->needs_identity && !(*t)->gone_us &&
            (only_new ? !(*t)->process : (*t)->due || has_run(ps, *t)))
            VEC_PUSH(requests, (struct cmdline_request){.pid = (*t)->pid});
    cmdlines_read(&ps->cmdlines, ps->proc_fd, requests.items, requests.count);
    VEC_EACH(request, requests) {
        struct tracked *t = map_get(&ps->by_pid, (uint64_t)request->pid);

        free(t->cmdline);
        t->cmdline = request->text;
    }
    VEC_FREE(requests);
}

static bool is_dormant(const struct tracked *t)
{
    return t->idle_samples >= IDLE_SAMPLES_BEFORE_DORMANT;
}

/* Around a burst, the dormant are read only if the node has used `least_unseen_ms` of CPU time more
 * than the others account for. */
static void read_clocks(struct processes *ps, const struct editor *ed, double least_unseen_ms)
{
    const struct series *node_ms = state_metric(&ed->state, M_FAST_CPU_USED);
    bool all = ed->batch.kind == BATCH_SAMPLE || ps->all.count <= FEW_PROCESSES || !node_ms;
    int64_t now_us = ed->batch.time_us;
    size_t known = ps->all.count;

    for (size_t i = 0; i < known && ps->has_clocks; i++)
        if (all || !is_dormant(ps->all.items[i]))
            read_clock(ps, ps->all.items[i], now_us);
    processes_discover(ps, now_us);
    for (size_t i = known; i < ps->all.count && ps->has_clocks; i++)
        read_clock(ps, ps->all.items[i], now_us);
    double since_ms = (double)(now_us - ps->swept_us) / MILLISECOND;
    double unseen_ms =
        node_ms ? (double)(node_ms->value - ps->swept_node_ms) - (double)ps->seen_run_ns / 1e6 : 0;

    if (!all && unseen_ms - ps->unseen_cores * since_ms < least_unseen_ms)
        return;
    for (size_t i = 0; i < known && !all; i++)
        if (is_dormant(ps->all.items[i]))
            read_clock(ps, ps->all.items[i], now_us);
    if (all && ps->swept_node_ms && since_ms > 0)
        ps->unseen_cores += MIN(since_ms / UNSEEN_MEMORY_MS, 1) * (unseen_ms / since_ms - ps->unseen_cores);
    ps->swept_us = now_us;
    ps->swept_node_ms = node_ms ? node_ms->value : 0;
    ps->seen_run_ns = 0;
}

static void update(struct processes *ps, struct tracked *t, struct editor *ed)
{
    if (!tracked_update(ps, t, ed))
        t->gone_us = ed->batch.time_us;
}

void processes_sample(struct processes *ps, struct editor *ed)
{
    /* In steps of ten, so that it does not change with every process that comes or goes. */
    uint32_t refresh_period = (uint32_t)CLAMP(ps->all.count / REFRESHED_PER_SAMPLE / 10 * 10,
                                              FEWEST_SAMPLES_PER_REFRESH, MOST_SAMPLES_PER_REFRESH);
    bool any_gone = false;

    read_clocks(ps, ed, 0);
    VEC_EACH(t, ps->followed)
        (*t)->followed = false;
    ps->followed.count = 0;
    ps->followed_threads = 0;
    VEC_EACH(t, ps->all)
        any_gone |= (*t)->gone_us != 0;
    if (any_gone)
        exits_prepare(ps);
    read_cmdlines_ahead(ps, false);
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each;
        bool ran = has_run(ps, t) || (t->process && t->process->used[USE_CPU_US] > 0);
        bool refresh = ((uint32_t)t->pid + (uint32_t)ps->samples) % refresh_period == 0;

        if (t->gone_us)
            continue;
        t->ran_before = t->idle_samples == 0;
        if (!t->process && !t->born_in_view) /* its clock tells of its past, not of this second */
            t->idle_samples = IDLE_SAMPLES_BEFORE_DORMANT;
        else
            t->idle_samples = ran ? 0 : (uint8_t)MIN(t->idle_samples + 1, UINT8_MAX);
        t->cores = ran ? t->cores : 0;
        if (t->idle_samples == IDLE_SAMPLES_BEFORE_CLOSING)
            tracked_close_files(ps, t);
        if (ran || t->due || refresh)
            update(ps, t, ed);
        if (ran && !t->gone_us)
            consider_following(ps, t, ed->state.interval_start_us);
    }
    exits_settle(ps, ed);
    users_resolve(&ps->users, &ed->facts);
    ps->samples++;
}

void processes_read_clocks(struct processes *ps, struct editor *ed, const struct burst *ended)
{
    if (!ps->has_clocks)
        return;
    /* All that a dormant process has used is the burst's, so the end is soon enough to read it. */
    read_clocks(ps, ed, ended ? MAX(UNSEEN_RUN_MS, CULPRIT_SHARE * (double)ended->cpu_us / MILLISECOND) : INFINITY);
    read_cmdlines_ahead(ps, true);
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each;

        if (!t->gone_us && (!t->process || t->clock_ns - t->read_clock_ns > NOTABLE_RUN_NS)) {
            update(ps, t, ed);
            if (!t->gone_us)
                consider_following(ps, t, ed->state.interval_start_us);
        } else if (t->process && t->clock_ns != t->read_clock_ns) {
            if (t->clock_ns / 1000 - t->process->values[PF_CPU_US] >= TRIFLE_US)
                edit_field(ed, t->process, PF_CPU_US, t->clock_ns / 1000, t->born_in_view);
            if (ended && !t->gone_us)
                tracked_update_wait(ps, t, t->process->values[PF_THREADS], TRIFLE_US, ed);
        }
    }
}
