#include "agent/sampler.h"

#include <malloc.h>

#include "agent/uplink.h"
#include "base/clock.h"
#include "base/io.h"
#include "collect/filesystems.h"
#include "collect/kernel_files.h"
#include "collect/processes.h"
#include "model/saturation.h"
#include "parse/node.h"

#define FLUSH_EVERY_US SECOND
/* The last sample comes at any moment, and rates over a shorter time are mostly rounding. */
#define SHORTEST_INTERVAL_US (100 * MILLISECOND)
#define FIRST_MOUNTS_PATIENCE_US (20 * MILLISECOND)
#define LAST_FRAME_PATIENCE_US (5 * SECOND)
/* Readings may take this share of a core, and save up for a few bursts in a row. */
#define READING_SHARE 0.001
#define MOST_SAVED_US (25.0 * MILLISECOND)

enum { FILES_TO_KEEP_SOME_OPEN = 128 };

struct sampler {
    struct sampler_options options;
    struct kernel_files kernel;
    struct node_reader node;
    struct processes *processes;
    struct filesystems *filesystems;
    struct editor editor;
    struct uplink uplink;
    struct saturation saturation;
    int64_t sampled_us;
    double reading_budget_us;
    bool read_burst_start;
};

static void take_sample(struct sampler *s, int64_t mounts_patience_us)
{
    s->sampled_us = clock_boot_us();
    editor_begin(&s->editor, BATCH_SAMPLE, s->sampled_us);
    node_sample(&s->node, &s->editor);
    processes_sample(s->processes, &s->editor);
    filesystems_sample(s->filesystems, &s->node.files, &s->editor, mounts_patience_us);
    sender_add(&s->uplink.sender, &s->editor);
}

static void take_reading(struct sampler *s, bool at_end)
{
    int64_t before_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);

    editor_begin(&s->editor, BATCH_READING, clock_boot_us());
    processes_read_clocks(s->processes, &s->editor, at_end ? &s->saturation.burst : NULL);
    sender_add(&s->uplink.sender, &s->editor);
    s->reading_budget_us -= (double)(clock_read_us(CLOCK_THREAD_CPUTIME_ID) - before_us);
}

static void take_tick(struct sampler *s)
{
    int64_t now_us = clock_boot_us();

    editor_begin(&s->editor, BATCH_FAST, now_us);
    node_tick(&s->node, &s->editor);
    sender_add(&s->uplink.sender, &s->editor);
    processes_follow(s->processes, now_us);
    s->reading_budget_us =
        MIN(s->reading_budget_us + READING_SHARE * (double)s->options.fast_us, MOST_SAVED_US);
    s->saturation.under_quota = s->node.under_quota;
    enum saturation_event event = saturation_feed(&s->saturation, &s->editor.state);

    if (event == SATURATION_BEGAN)
        s->read_burst_start = s->reading_budget_us > 0;
    /* A start without its end would be wasted, so the end is read even on credit. */
    if (s->read_burst_start && (event == SATURATION_BEGAN || event == SATURATION_ENDED))
        take_reading(s, event == SATURATION_ENDED);
}

/* The next time on the schedule that is not too close: a sliver of an interval measures nothing. */
static int64_t next_due_us(int64_t due_us, int64_t period_us, int64_t now_us)
{
    return due_us + ((now_us - due_us + period_us / 2) / period_us + 1) * period_us;
}

static void loop(struct sampler *s)
{
    struct uplink *up = &s->uplink;
    const int64_t start_us = s->editor.state.time_us;
    int64_t sample_us = start_us + s->options.interval_us, flush_us = start_us + FLUSH_EVERY_US;
    int64_t tick_us = s->options.fast_us ? start_us : INT64_MAX;

    for (;;) {
        uplink_serve(up, MIN(MIN(tick_us, sample_us), flush_us));
        if (up->closed || up->asked_to_stop)
            return;
        int64_t now_us = clock_boot_us();

        if (now_us >= tick_us) {
            take_tick(s);
            tick_us = next_due_us(tick_us, s->options.fast_us, now_us);
        }
        if (now_us >= sample_us) {
            take_sample(s, 0);
            sample_us = next_due_us(sample_us, s->options.interval_us, now_us);
        }
        if (now_us >= flush_us) {
            uplink_flush(up, &s->editor);
            flush_us = next_due_us(flush_us, FLUSH_EVERY_US, now_us);
        }
    }
}

static void record(struct sampler *s)
{
    facts_set(&s->editor.facts, FACT_METHOD, "agent");
    take_sample(s, FIRST_MOUNTS_PATIENCE_US);
    uplink_flush(&s->uplink, &s->editor);
#ifdef __GLIBC__
    malloc_trim(0); /* the first sample is far larger than any other */
#endif
    loop(s);
    if (s->uplink.closed)
        return;
    struct timespec rest = clock_timespec(
        CLAMP(s->sampled_us + SHORTEST_INTERVAL_US - clock_boot_us(), 0, SHORTEST_INTERVAL_US));

    nanosleep(&rest, NULL);
    take_sample(s, 0);
    uplink_flush(&s->uplink, &s->editor);
    uplink_drain(&s->uplink, LAST_FRAME_PATIENCE_US);
}

bool sampler_run(const struct sampler_options *options, struct err *e)
{
    struct sampler s = {
        .options = *options,
        .kernel = kernel_files_at("/proc", "/sys"),
        .filesystems = filesystems_open(),
        .reading_budget_us = MOST_SAVED_US,
    };

    s.kernel.short_of_files = io_raise_file_limit() < FILES_TO_KEEP_SOME_OPEN;
    uplink_open(&s.uplink);
    node_open(&s.node, kernel_files_source(&s.kernel), &s.editor);
    kernel_files_close(&s.kernel); /* those were read once and for all */
    s.processes = processes_open(s.node.files, &s.editor, e);
    bool opened = s.processes != NULL;

    if (opened)
        record(&s);
    processes_close(s.processes);
    filesystems_close(s.filesystems);
    node_close(&s.node);
    kernel_files_close(&s.kernel);
    uplink_close(&s.uplink);
    editor_free(&s.editor);
    return opened;
}
