/* Finds the bursts that model/saturation.h does not: on the disk, in memory, on the network, and
 * on a few cores of many. The agent and the detector run it over the same fast lane.
 *
 * Each resource has a level, which is about the number of cores that stand still for it. A tick is
 * hot if the level is well above the usual. */
#pragma once

#include "model/saturation.h"

enum stall_kind { STALL_CORES, STALL_DISK, STALL_MEMORY, STALL_NETWORK, STALL_KIND_COUNT };

struct stall_tick {
    int64_t start_us, end_us;
    double level, used_cores;
    double share; /* of the tick that is part of a burst */
    bool waited;  /* that share is one of waiting, and not only of use */
};

/* A zeroed one is ready. */
struct stall {
    bool active;    /* a burst has begun and not ended */
    bool pressed;   /* the level is high, whether or not that is usual */
    bool waited;    /* in the burst */
    bool at_rest;   /* its level is 0, as it usually is */
    bool overtaken; /* it has grown into a burst of the whole node */
    struct burst burst;

    int64_t last_tick_us;
    double waiting_s, used_s, events; /* since then */
    unsigned ticks;
    double usual, spread, usual_cores, cores_spread;
    struct stall_tick previous, first, last;
    double peak_share, peak_cores, stalled_us;
};

/* Call after each BATCH_FAST was applied to `s`. */
enum saturation_event stall_feed(struct stall *stall, enum stall_kind kind, const struct state *s);
/* The same for STALL_CORES, after `node` was fed. A burst that fills the node is left to that. */
enum saturation_event stall_feed_cores(struct stall *stall, const struct saturation *node,
                                       const struct state *s);
/* A replay's shortcut, in place of feeding both. Most ticks are quiet on a node that is usually
 * quiet, and one in eight of those teaches enough. False if this tick must be fed. */
bool quiet_tick_pass(struct saturation *node, struct stall *cores, const struct state *s,
                     double capacity);
