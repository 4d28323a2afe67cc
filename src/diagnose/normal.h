/* What is normal for one series: the range that it has kept to, in all and at each hour of the day.
 * Old extremes fade. Private to diagnose/. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

struct range {
    double low, high;
};

/* Each is kept for the value itself, and for its average over a dozen steps. */
enum { AT_ONCE, SMOOTHED, VIEWS };

/* A zeroed one is ready. */
struct normal {
    uint64_t steps;
    double learnt_us, smoothed;
    double mean[VIEWS];
    struct range range[VIEWS];
    struct range (*by_hour)[VIEWS]; /* NULL until it has an hour behind it */
    /* A departure joins the range only when it ends or has lasted, so that its length is known. */
    struct range pending[VIEWS];
    double pending_us;
};

struct departure {
    double size; /* from 1 up, it is one */
    double value;
    struct range usual;
    bool is_smoothed, is_for_the_hour;
};

/* Judges the value, and learns from it. A difference under `least` is none. */
struct departure normal_observe(struct normal *n, double value, int64_t utc_us, double step_us,
                                double least, double margin);
void normal_assume_zero(struct normal *n, uint64_t steps, double length_us);
void normal_free(struct normal *n);
