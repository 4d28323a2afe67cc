#include "hub/recorder.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "cluster/timer.h"
#include "hub/ingest.h"
#include "hub/marks.h"

#define LAST_SAMPLES_PATIENCE_US (5 * SECOND)

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

enum { MOST_MARKS_AT_ONCE = 1000 };
enum phase { STARTING, RECORDING, STOPPING };

struct node_status {
    char *absence; /* the reason last reported; NULL while there is none */
    char *remark;
    bool ever_sampled;
};

struct recorder {
    const struct recorder_options *options;
    struct event_base *loop;
    struct cluster *cluster;
    struct ingest *ingest;
    struct event *review, *startup_over, *stop, *supervisor, *signals[COUNT_OF(stop_signals)];
    VEC(struct node_status) nodes;
    char *replaced; /* where the file that --force replaces waits until there is a first sample */
    size_t nodes_sampled;
    enum phase phase;
};

static void say_of(const struct recorder *r, size_t node, const char *text, const char *more)
{
    char *line =
        mem_format("%s: %s%s", r->options->cluster.hosts->hosts.items[node].name, text, more);

    r->options->say(line);
    free(line);
}

static void on_frame(void *context, size_t node, struct span frame, int64_t arrival_utc_us)
{
    struct recorder *r = context;
    struct node_status *status = &r->nodes.items[node];

    ingest_frame(r->ingest, node, frame, arrival_utc_us);
    if (status->absence)
        say_of(r, node, status->ever_sampled ? "recording again" : "joined", "");
    mem_replace_text(&status->absence, NULL);
    /* The duration counts from the last node that came in time, so that each gets all of it. */
    if (!status->ever_sampled && r->phase == STARTING && r->options->duration_us &&
        r->options->supervisor_fd < 0)
        timer_set(r->stop, r->options->duration_us);
    if (r->replaced)
        unlink(r->replaced);
    mem_replace_text(&r->replaced, NULL);
    r->nodes_sampled += !status->ever_sampled;
    status->ever_sampled = true;
}

static void on_clock(void *context, size_t node, const struct clock_reading *reading)
{
    ingest_clock(((struct recorder *)context)->ingest, node, reading);
}

static void on_absence(void *context, size_t node, const char *reason, bool final)
{
    struct recorder *r = context;
    struct node_status *status = &r->nodes.items[node];
    bool news = !status->absence || strcmp(status->absence, reason) != 0;

    if (news)
        ingest_absence(r->ingest, node, reason);
    if (!status->absence || final)
        say_of(r, node, reason,
               r->phase == STOPPING ? ""
               : final              ? " (not retried)"
                                    : " (will keep trying)");
    mem_replace_text(&status->absence, reason);
}

static void on_remark(void *context, size_t node, const char *text)
{
    struct recorder *r = context;
    char **said = &r->nodes.items[node].remark;

    if (!*said || strcmp(*said, text) != 0)
        say_of(r, node, text, "");
    mem_replace_text(said, text);
}

static void on_progress(void *context)
{
    struct recorder *r = context;
    struct cluster_progress progress = cluster_progress(r->cluster);

    if (r->phase == STARTING)
        r->options->show_progress(&progress);
    event_active(r->review, 0, 0);
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
    struct recorder *r = context;

    (void)fd;
    if (what == EV_TIMEOUT && r->phase == STARTING && cluster_progress(r->cluster).prompting) {
        timer_set(r->stop, r->options->duration_us);
        return;
    }
    if (r->phase == STOPPING) {
        if (what != EV_READ) /* a second signal, or patience has run out */
            event_base_loopbreak(r->loop);
        return;
    }
    r->options->show_progress(NULL);
    r->phase = STOPPING;
    cluster_report_late(r->cluster);
    cluster_stop(r->cluster);
    timer_set(r->stop, LAST_SAMPLES_PATIENCE_US);
    event_active(r->review, 0, 0);
}

static void end_startup(struct recorder *r)
{
    const struct recorder_options *o = r->options;
    struct cluster_progress progress = cluster_progress(r->cluster);

    r->phase = RECORDING;
    o->show_progress(NULL);
    if (o->supervisor_fd >= 0)
        cluster_forbid_prompts(r->cluster);
    cluster_report_late(r->cluster);
    if (o->duration_us && !evtimer_pending(r->stop, NULL))
        timer_set(r->stop, o->duration_us);
    if (progress.sampling > 0) {
        char *count = progress.sampling == r->nodes.count
                          ? mem_format("%zu node%s", r->nodes.count, r->nodes.count == 1 ? "" : "s")
                          : mem_format("%zu of %zu nodes", progress.sampling, r->nodes.count);
        char *line = mem_format("recording %s to %s%s", count, o->path,
                                o->supervisor_fd < 0 && !o->duration_us ? "; Ctrl-C stops" : "");

        o->say(line);
        free(line);
        free(count);
    }
    if (o->supervisor_fd >= 0)
        send(o->supervisor_fd, "", 1, MSG_NOSIGNAL);
}

static void on_startup_over(evutil_socket_t fd, short what, void *context)
{
    struct recorder *r = context;

    (void)fd, (void)what;
    if (r->phase != STARTING)
        return;
    /* Only a waiting command is a reason to hurry someone who is typing. */
    if (r->options->supervisor_fd < 0 && cluster_progress(r->cluster).prompting)
        timer_set(r->startup_over, r->options->startup_us);
    else
        end_startup(r);
}

static void review(evutil_socket_t fd, short what, void *context)
{
    struct recorder *r = context;
    struct cluster_progress progress = cluster_progress(r->cluster);
    bool open_ended = !r->options->duration_us && r->options->supervisor_fd < 0;

    (void)fd, (void)what;
    if (r->phase == STARTING && progress.pending == 0)
        end_startup(r);
    for (size_t node = 0; node < r->nodes.count; node++)
        if (ingest_take_key_request(r->ingest, node))
            cluster_want_key(r->cluster, node);
    if (progress.given_up == r->nodes.count || (r->phase == STOPPING && progress.sampling == 0) ||
        (r->phase == RECORDING && r->nodes_sampled == 0 && open_ended && progress.pending == 0))
        event_base_loopbreak(r->loop);
}

static void note_about(struct writer *writer, const struct recorder_options *o)
{
    const struct note notes[] = {
        {.name = ABOUT_WRITER, .text = "lapwing " LAPWING_VERSION},
        {.name = ABOUT_STARTED, .value = clock_steady_utc_us()},
        {.name = ABOUT_INTERVAL, .value = o->cluster.settings.interval_us},
        {.name = ABOUT_FAST, .value = o->cluster.settings.fast_us},
        {.name = ABOUT_COMMAND, .text = o->command},
        {.name = ABOUT_COMMAND_PID, .value = o->command_pid},
        {.name = ABOUT_SUPERVISOR_PID, .value = o->supervisor_pid},
    };

    for (size_t i = 0; i < COUNT_OF(notes); i++)
        file_add_note(writer_file(writer), &notes[i]);
}

static void listen_for_the_end(struct recorder *r)
{
    if (r->options->supervisor_fd >= 0) {
        r->supervisor =
            mem_checked(event_new(r->loop, r->options->supervisor_fd, EV_READ, on_stop, r));
        event_add(r->supervisor, NULL);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction inherited;

        /* Under nohup, a hang-up is not meant to end anything. */
        sigaction(stop_signals[i], NULL, &inherited);
        if (stop_signals[i] == SIGHUP && inherited.sa_handler == SIG_IGN)
            continue;
        /* libevent puts this back at the end, so a late signal cannot cut the last commit short. */
        signal(stop_signals[i], SIG_IGN);
        r->signals[i] = mem_checked(evsignal_new(r->loop, stop_signals[i], on_stop, r));
        event_add(r->signals[i], NULL);
    }
}

static void on_mark(evutil_socket_t fd, short what, void *context)
{
    struct recorder *r = context;
    struct buf text = {0};

    (void)what;
    for (int i = 0; i < MOST_MARKS_AT_ONCE && marks_receive(fd, &text); i++)
        if (text.len > 0)
            ingest_mark(r->ingest, buf_span(&text));
    buf_free(&text);
}

static void run_cluster(struct recorder *r)
{
    const struct cluster_events events = {on_frame,  on_clock,    on_absence,
                                          on_remark, on_progress, r};

    r->review = mem_checked(evtimer_new(r->loop, review, r));
    r->startup_over = mem_checked(evtimer_new(r->loop, on_startup_over, r));
    r->stop = mem_checked(evtimer_new(r->loop, on_stop, r));
    timer_set(r->startup_over, r->options->startup_us);
    r->cluster = cluster_open(r->loop, &r->options->cluster, &events);
    int marks = r->options->supervisor_fd >= 0 ? marks_listen(r->options->supervisor_pid) : -1;
    struct event *marked = mem_checked(event_new(r->loop, marks, EV_READ | EV_PERSIST, on_mark, r));

    if (marks >= 0)
        event_add(marked, NULL);
    event_base_dispatch(r->loop);
    event_free(marked);
    io_close(&marks);
    cluster_close(r->cluster);
}

static void free_recorder(struct recorder *r)
{
    struct event *events[] = {r->review,     r->startup_over, r->stop,      r->supervisor,
                              r->signals[0], r->signals[1],   r->signals[2]};

    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    event_base_free(r->loop);
    VEC_EACH(status, r->nodes) {
        free(status->absence);
        free(status->remark);
    }
    VEC_FREE(r->nodes);
}

static enum recorder_result record_into(struct recorder *r, struct writer *writer, struct err *e)
{
    const struct recorder_options *o = r->options;

    note_about(writer, o);
    r->ingest = ingest_start(writer, o->path, &o->cluster,
                             &(struct watch_options){o->thresholds, o->cluster.settings.interval_us,
                                                     o->command_pid, o->supervisor_pid, o->say},
                             e);
    if (!r->ingest)
        return NOT_RECORDED;
    run_cluster(r);
    bool whole = ingest_finish(r->ingest, e);

    if (r->nodes_sampled > 0)
        return whole ? RECORDED : RECORDED_IN_PART;
    err_format(e, "no node could be recorded");
    return NOT_RECORDED;
}

static char *set_aside(const char *path)
{
    char *aside = mem_format("%s.old-%d", path, getpid());
    struct stat old;

    if (lstat(path, &old) != 0 || !S_ISREG(old.st_mode) || rename(path, aside) != 0)
        mem_replace_text(&aside, NULL);
    return aside;
}

enum recorder_result recorder_run(const struct recorder_options *options, struct err *e)
{
    struct recorder r = {.options = options, .loop = event_base_new()};

    if (!r.loop) {
        err_format(e, "cannot make an event loop; see your limit on open files (ulimit -n)");
        return NOT_RECORDED;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    VEC_EXTEND(r.nodes, options->cluster.hosts->hosts.count);
    listen_for_the_end(&r);
    if (options->file.replace)
        r.replaced = set_aside(options->path);
    struct writer *writer = writer_create(options->path, &options->file, e);
    enum recorder_result result = writer ? record_into(&r, writer, e) : NOT_RECORDED;

    if (writer && result == NOT_RECORDED)
        unlink(options->path);
    if (r.replaced)
        rename(r.replaced, options->path);
    free(r.replaced);
    free_recorder(&r);
    return result;
}
