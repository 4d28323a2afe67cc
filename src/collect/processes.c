#include "collect/processes.h"

#include <errno.h>
#include <fcntl.h>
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

enum {
    /* Swapping and renicing change a process that never runs, so a few are read at each sample. */
    REFRESHED_PER_SAMPLE = 8,
    FEWEST_SAMPLES_PER_REFRESH = 10,
    MOST_SAMPLES_PER_REFRESH = 300,
    IDLE_SAMPLES_BEFORE_CLOSING = 5,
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
    struct task_counts counts = {0};

    ps->proc_fd = proc_fd;
    ps->files = files;
    ps->has_clocks = sees_own_namespace(proc_fd);
    ps->page_bytes = sysconf(_SC_PAGESIZE);
    ps->most_kept_fds = MIN(file_limit - MIN(file_limit, 64), MOST_KEPT_FDS);
    /* lxcfs and sandboxes make up loadavg. A true one is at or just past this program's pid. */
    parse_loadavg_tasks(files_get(&files, "/proc/loadavg"), &counts);
    ps->hides_last_pid = counts.last_pid < getpid();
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

void processes_follow(struct processes *ps, int64_t now_us)
{
    VEC_EACH(t, ps->followed)
        tracked_read_clock(ps, *t, now_us);
}

static void consider_following(struct processes *ps, struct tracked *t, int64_t since_us)
{
    const struct process *p = t->process;

    if (!p)
        return;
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

static void update(struct processes *ps, struct tracked *t, struct editor *ed)
{
    if (!tracked_update(ps, t, ed)) {
        t->gone_us = ed->batch.time_us;
        ps->any_gone = true;
    }
}

void processes_sample(struct processes *ps, struct editor *ed)
{
    /* In steps of ten, so that it does not change with every process that comes or goes. */
    uint32_t refresh_period = (uint32_t)CLAMP(ps->all.count / REFRESHED_PER_SAMPLE / 10 * 10,
                                              FEWEST_SAMPLES_PER_REFRESH, MOST_SAMPLES_PER_REFRESH);

    processes_sweep(ps, ed, NULL);
    VEC_EACH(t, ps->followed)
        (*t)->followed = (*t)->gone_us != 0;
    ps->followed.count = 0;
    ps->followed_threads = 0;
    if (ps->any_gone)
        exits_prepare(ps);
    read_cmdlines_ahead(ps, false);
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each;
        bool ran = has_run(ps, t) || t->ran_in_burst;
        bool refresh = ((uint32_t)t->pid + (uint32_t)ps->samples) % refresh_period == 0;

        if (t->gone_us)
            continue;
        t->ran_in_burst = false;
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
    processes_sweep(ps, ed, ended);
    read_cmdlines_ahead(ps, true);
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each;

        if (!t->gone_us && (!t->process || t->clock_ns - t->read_clock_ns > NOTABLE_RUN_NS)) {
            update(ps, t, ed);
            t->ran_in_burst = true;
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
