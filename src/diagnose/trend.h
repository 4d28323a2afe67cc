/* Tells steady growth from a cache that levels off, and from a sawtooth. Private to diagnose/.
 *
 * It keeps the lowest value of each recent stretch of time, at several scales. Growth is steady if
 * the floor under those rises in every quarter of a span that reaches to the present. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

enum { TREND_SCALES = 5, TREND_STRETCHES = 32 };

struct trend_scale {
    double floors[TREND_STRETCHES];
    int64_t starts_us[TREND_STRETCHES];
    size_t count;
};

/* A zeroed one is ready. */
struct trend {
    struct trend_scale scales[TREND_SCALES];
    int64_t last_us, fell_us;
    double last, peak, trough;
    double fell_from; /* the peak before its last large fall */
};

struct growth {
    int64_t since_us, until_us;
    double amount, per_second;
};

/* `finest_us` is how often the value is new. */
void trend_add(struct trend *t, int64_t time_us, double value, int64_t finest_us);
/* False unless it has grown steadily for `least_us` and by `least`, up to its latest value. */
bool trend_is_growing(const struct trend *t, int64_t least_us, double least, struct growth *growth);
