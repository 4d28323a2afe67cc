/* Finds CPU bursts in the fast lane. The agent runs this to know when to read the processes, and
 * the detector runs it again over the recording, so both see the same edges.
 *
 * A tick is saturated if the CPUs are full where they usually are not, or if tasks queue much more
 * than they usually do. Where some task always queues, the number of runnable tasks tells. Judging
 * against the usual finds a burst on a node that is always busy. */
#pragma once

#include "base/clock.h"
#include "model/state.h"

/* /proc/stat counts idle time in steps of 10 ms, so a full tick can read as less than 1. */
#define FULL_USE 0.86
#define ALWAYS_BUSY_USE 0.75
/* Shorter ticks are taken together: over 10 ms, any process that runs at all fills its core. */
#define SHORTEST_TICK_US (37 * MILLISECOND)
#define USUAL_MEMORY_US (500.0 * MILLISECOND)
#define LONGEST_BURST_US (2500 * MILLISECOND)
/* A job that fills the cores and delays nobody is at work. Accepting that soon matters, because
 * bursts on top of it are only seen once it is the usual. */
#define LONGEST_BURST_WITHOUT_QUEUE_US SECOND
/* No burst begins in a tick under these. */
#define QUIET_CORES 0.45
#define QUIET_QUEUE 0.1

enum { WARM_UP_TICKS = 2 };

/* How much a tick counts towards the usual. The first few count alike. */
static inline double usual_weight(int64_t length_us, unsigned ticks)
{
    double weight = (double)length_us * (1 / USUAL_MEMORY_US);

    return weight * ticks < 1 ? 1.0 / ticks : MIN(weight, 1);
}

enum saturation_event {
    SATURATION_NONE,
    SATURATION_BEGAN,
    SATURATION_ENDED,   /* `burst` describes it */
    SATURATION_SETTLED, /* it was no burst: too slight, or so long that it is the new usual */
};

struct burst {
    int64_t start_us, end_us;
    int64_t cpu_us;     /* used by the node in that time */
    double usual_use;   /* of the capacity, before it */
    double peak_use;    /* of the capacity, 1 when full */
    bool of_few_cores;  /* and not of the whole node */
    double peak_queued; /* the share of a tick in which some task waited; -1 if unknown */
};

struct load {
    int64_t start_us, end_us;
    double use, queued;
    double runnable; /* tasks at its end; 0 if unknown */
};

struct usual_load {
    double use, queued, queued_spread, runnable, runnable_spread;
};

/* A zeroed one is ready. */
struct saturation {
    bool under_quota; /* set by the caller: a quota bounds use per period, not per tick */
    bool active;      /* a burst has begun and not ended */
    struct burst burst;

    int64_t last_tick_us;
    double used_s, waiting_s; /* since then */
    unsigned ticks, passed_ticks;
    struct usual_load usual, recent;
    struct load previous, before, first, last, after;
    unsigned hot_ticks, calm_ticks;
    bool queued_in_burst;
    bool is_split; /* it began in `before`, and may end in `first` */
    double used_cores_us;
};

/* Call after each BATCH_FAST was applied to `s`. */
enum saturation_event saturation_feed(struct saturation *sat, const struct state *s);
/* True if nothing that it has learnt raises the bar for a burst. */
bool saturation_is_at_ease(const struct saturation *sat);
/* In place of saturation_feed, for a tick that is known to be quiet: it is noted, but nothing is
 * learnt. */
void saturation_pass(struct saturation *sat, int64_t time_us, double use);
