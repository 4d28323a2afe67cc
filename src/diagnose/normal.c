#include "diagnose/normal.h"

#include <math.h>

#define DAY_US (24.0 * HOUR)
#define HALF_LIFE_US (5 * DAY_US)
#define RHYTHM_FROM_US (2 * DAY_US)
#define SMOOTHED_STEPS 12
/* A value must be outside by this much of the range's width; twice that for its hour's range. */
#define MARGIN 0.2
#define NARROWEST 0.1           /* of the level, for a series that has hardly moved */
#define NARROWEST_SMOOTHED 0.25 /* of the value's own width */
/* A range from few steps is soon outgrown by chance. The margin is twice as wide at this many. */
#define YOUNG_STEPS 300.0
#define ACCEPTED_AFTER_US (30.0 * SECOND)

enum { HOURS = 24 };

static void widen(struct range *range, struct range to)
{
    range->low = MIN(range->low, to.low);
    range->high = MAX(range->high, to.high);
}

static void fade(struct range *range, double towards, double weight)
{
    range->low += (towards - range->low) * weight;
    range->high += (towards - range->high) * weight;
}

static double width_of(struct range range)
{
    return MAX(range.high - range.low, NARROWEST * MAX(fabs(range.low), fabs(range.high)));
}

/* With the hours before and after, since a daily job does not start on the minute. */
static struct range range_of_hour(const struct normal *n, int view, int64_t hour)
{
    struct range range = {INFINITY, -INFINITY};

    for (int64_t h = hour + HOURS - 1; h <= hour + HOURS + 1; h++)
        widen(&range, n->by_hour[h % HOURS][view]);
    return range.low <= range.high ? range : n->range[view];
}

static struct departure judge(const struct normal *n, const double *values, int64_t hour,
                              double least, double margin)
{
    struct departure worst = {0};

    for (int view = 0; view < VIEWS; view++) {
        double width =
            MAX(width_of(n->range[view]), NARROWEST_SMOOTHED * width_of(n->range[AT_ONCE]));
        double allowed =
            margin * MAX(MAX(MARGIN * (1 + YOUNG_STEPS / (double)n->steps) * width, least), 1e-12);

        for (int hourly = 0; hourly <= (n->by_hour && n->learnt_us >= RHYTHM_FROM_US); hourly++) {
            struct range usual = hourly ? range_of_hour(n, view, hour) : n->range[view];
            double outside = MAX(values[view] - usual.high, usual.low - values[view]);

            if (outside > worst.size * allowed * (1 + hourly))
                worst = (struct departure){outside / allowed / (1 + hourly), values[view], usual,
                                           view == SMOOTHED, hourly};
        }
    }
    return worst;
}

static void learn_hour(struct normal *n, const double *values, int64_t hour, double fading)
{
    if (!n->by_hour) {
        n->by_hour = mem_zeroed(HOURS, sizeof(*n->by_hour));
        for (int h = 0; h < HOURS * VIEWS; h++)
            n->by_hour[h / VIEWS][h % VIEWS] = (struct range){INFINITY, -INFINITY};
    }
    for (int view = 0; view < VIEWS; view++) {
        widen(&n->by_hour[hour][view], (struct range){values[view], values[view]});
        fade(&n->by_hour[hour][view], values[view], MIN(fading * HOURS / 2, 1));
    }
}

static void learn(struct normal *n, const double *values, int64_t hour, double step_us,
                  bool departs)
{
    double fading = MIN(step_us * (M_LN2 / HALF_LIFE_US), 1);
    double weight = CLAMP(step_us / DAY_US, 1 / (double)(n->steps + 1), 1);

    for (int view = 0; view < VIEWS; view++) {
        struct range now = {values[view], values[view]};

        if (n->pending_us == 0)
            n->pending[view] = now;
        widen(&n->pending[view], now);
        n->mean[view] += (values[view] - n->mean[view]) * weight;
        fade(&n->range[view], n->mean[view], fading);
    }
    n->pending_us += step_us;
    if (departs && n->pending_us < ACCEPTED_AFTER_US)
        return;
    n->pending_us = 0;
    for (int view = 0; view < VIEWS; view++)
        widen(&n->range[view], n->pending[view]);
    if (n->learnt_us >= (double)HOUR)
        learn_hour(n, values, hour, fading);
}

struct departure normal_observe(struct normal *n, double value, int64_t utc_us, double step_us,
                                double least, double margin)
{

    struct departure departure = {0};

    if (n->steps == 0)
        *n = (struct normal){
            .smoothed = value, .mean = {value, value}, .range = {{value, value}, {value, value}}};
    /* Most of a node's series never move. */
    if (value != n->range[AT_ONCE].low || value != n->range[AT_ONCE].high || n->pending_us > 0) {
        n->smoothed += (value - n->smoothed) / (double)MIN(n->steps + 1, SMOOTHED_STEPS);
        const double values[VIEWS] = {value, n->smoothed};
        int64_t hour = (utc_us / HOUR % HOURS + HOURS) % HOURS;

        departure = judge(n, values, hour, least, margin);
        /* One that is too small to count may be the first part of one that does. */
        bool stands_out = departure.size >= 1 || (departure.size > 0 && least > 0 &&
                                                  judge(n, values, hour, 0, margin).size >= 1);

        learn(n, values, hour, step_us, stands_out);
    }
    n->steps++;
    n->learnt_us += step_us;
    return departure;
}

void normal_assume_zero(struct normal *n, uint64_t steps, double length_us)
{
    *n = (struct normal){.steps = steps, .learnt_us = length_us};
}

void normal_free(struct normal *n)
{
    free(n->by_hour);
}
