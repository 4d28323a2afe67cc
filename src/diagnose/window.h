/* Samples gathered into windows of about a second or more, so that a threshold means the same at
 * any sampling interval. Private to diagnose/. */
#pragma once

#include "diagnose/history.h"

/* What one process, or one team of them, did in a window. */
struct activity {
    struct member *member; /* held; of a team, its busiest, and not held */
    double used[PF_COUNT];
    size_t team; /* of a process: its team's place */
};

/* The processes of one program or crew that have the same owner and the same cores. */
struct team {
    struct activity all;
    uint64_t key;
    double leader_weight;
};

/* A zeroed window is ready. */
struct window {
    uint64_t serial;
    int64_t start_us, end_us; /* UTC */
    double length_us;
    double node_cpu_us;    /* NAN if unknown */
    double visible_cpu_us; /* of that, what the processes account for */
    double stolen_us;      /* and what the host took */
    double cores;
    double burst_us[RESOURCE_COUNT]; /* in the bursts that ended in it */
    VEC(struct activity) activities;
    VEC(struct team) teams;
    struct map teams_by_key;
};

/* Takes the segment that the moment has just added. True if that completes the window. */
bool window_feed(struct window *w, const struct moment *m, struct history *h,
                 const struct meters *meters);
void window_turn(struct window *w);
void window_free(struct window *w);

bool window_is_saturated(const struct window *w);
/* NULL if it did nothing worth noting. */
const struct activity *window_activity(const struct window *w, const struct member *m);
/* The cores that the process may use. */
double window_cores_of(const struct window *w, const struct member *m);
/* What a team would wait even if it had its cores to itself. */
double window_own_wait_us(const struct window *w, const struct team *t);
/* Books `amount` to the team's processes, in proportion to their use of `field`. */
void window_share_out(const struct window *w, const struct team *team, enum process_field field,
                      double amount, struct ledger *into);

static inline double activity_demand_us(const struct activity *a)
{
    return a->used[PF_CPU_US] + a->used[PF_WAIT_US];
}

/* On the network, whoever sends fills the link, if both ends are here. */
static inline double activity_bytes(const struct activity *a, enum resource resource)
{
    return resource == ON_NETWORK ? a->used[PF_SENT_BYTES] + 0.9 * a->used[PF_RECEIVED_BYTES]
                                  : a->used[PF_READ_BYTES] + a->used[PF_WRITE_BYTES];
}
