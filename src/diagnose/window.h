/* Samples gathered into windows of about a second or more, so that a threshold means the same at
 * any sampling interval. Private to diagnose/. */
#pragma once

#include "diagnose/ledger.h"
#include "model/saturation.h"

/* A zeroed window is ready. */
struct window {
    const struct moment *last; /* the sample that completed it */
    int64_t start_us, end_us;  /* UTC */
    double length_us;
    double node_cpu_us;       /* NAN if unknown */
    double cpu_queued_us;     /* in which some task waited for a CPU; NAN if unknown */
    double memory_stalled_us; /* the same for memory; 0 if unknown */
    struct ledger cpu_us, wait_us;
    bool has_burst; /* then its waits are the millibottleneck detector's to explain */
    bool complete;
    struct saturation saturation;
};

/* True if the moment completed a window, which then lasts until the next call. */
bool window_feed(struct window *w, const struct moment *m);
void window_free(struct window *w);
/* The share of the node's CPU capacity that was used; NAN if unknown. */
double window_cpu_use(const struct window *w);
bool window_is_saturated(const struct window *w);
