#include "diagnose/trend.h"

#include <math.h>

/* Each quarter must rise by this much of their mean, and the last by this much of the steepest. */
#define STEADY_SHARE 0.4
#define UNFLAGGING_SHARE 0.45
#define LEVELLING_SHARE \
    0.75 /* and the last by this much of the first, if each is less than the one before */
#define LARGE_FALL 0.3 /* of the rise before it */
#define ABOVE_OLD_PEAK 1.1

enum { SCALE_STEP = 8, QUARTERS = 4, FEWEST_STRETCHES = 4 };

static void note_fall(struct trend *t, int64_t time_us, double value)
{
    if (t->last_us && t->peak - value > LARGE_FALL * (t->peak - t->trough) &&
        t->peak - value > t->peak / 100) {
        t->fell_from = fmax(t->peak, time_us - t->fell_us < 5 * SECOND ? t->fell_from : 0);
        t->fell_us = time_us;
        t->peak = t->trough = value;
    }
    t->trough = t->last_us ? fmin(t->trough, value) : value;
    t->peak = t->last_us ? fmax(t->peak, value) : value;
}

void trend_add(struct trend *t, int64_t time_us, double value, int64_t finest_us)
{
    int64_t width_us = finest_us;

    note_fall(t, time_us, value);
    t->last = value;
    t->last_us = time_us;
    for (struct trend_scale *s = t->scales; s < t->scales + TREND_SCALES;
         s++, width_us *= SCALE_STEP) {
        size_t at = (s->count + TREND_STRETCHES - 1) % TREND_STRETCHES;

        if (s->count > 0 && time_us - s->starts_us[at] < width_us - finest_us / 4) {
            s->floors[at] = MIN(s->floors[at], value);
            continue;
        }
        at = s->count++ % TREND_STRETCHES;
        s->floors[at] = value;
        s->starts_us[at] = time_us;
    }
}

/* `floors` rise or stay, from the oldest to the newest. */
static bool rises_steadily(const double *floors, size_t count)
{
    size_t parts = MIN(count - 1, QUARTERS);
    double mean = (floors[count - 1] - floors[0]) / (double)(count - 1), steepest = 0,
           slope = INFINITY;
    bool slows = true;

    for (size_t part = 0; part < parts; part++) {
        size_t from = part * (count - 1) / parts, to = (part + 1) * (count - 1) / parts;

        double next = (floors[to] - floors[from]) / (double)(to - from);

        slows &= next <= slope;
        slope = next;
        steepest = fmax(steepest, slope);
        if (slope < STEADY_SHARE * mean)
            return false;
    }
    return mean > 0 && slope >= (slows ? LEVELLING_SHARE : UNFLAGGING_SHARE) * steepest;
}

/* The longest steady span at one scale. */
static bool grows_at(const struct trend_scale *s, size_t fewest, int64_t least_us, double least,
                     struct growth *growth)
{
    size_t count = MIN(s->count, TREND_STRETCHES);
    double floors[TREND_STRETCHES];
    int64_t starts_us[TREND_STRETCHES];

    for (size_t i = count; i-- > 0;) {
        size_t at = (s->count - count + i) % TREND_STRETCHES;

        floors[i] = i + 1 < count ? fmin(s->floors[at], floors[i + 1]) : s->floors[at];
        starts_us[i] = s->starts_us[at];
    }
    for (size_t first = 0; first + fewest <= count; first++) {
        int64_t span_us = starts_us[count - 1] - starts_us[first];
        double amount = floors[count - 1] - floors[first];

        if (span_us < least_us - SECOND / 4 || amount < least)
            break;
        if (floors[first + 1] > floors[first] && rises_steadily(floors + first, count - first)) {
            *growth = (struct growth){starts_us[first], 0, amount, amount / seconds_of(span_us)};
            return true;
        }
    }
    return false;
}

bool trend_is_growing(const struct trend *t, int64_t least_us, double least, struct growth *growth)
{
    for (size_t scale = TREND_SCALES; scale-- > 0;) {
        if (!grows_at(&t->scales[scale], FEWEST_STRETCHES - (scale == 0), least_us, least, growth))
            continue;
        growth->until_us = t->last_us;
        /* One tooth of a saw is steady too, but it ends where the one before did. */
        if (t->fell_us > growth->since_us + (t->last_us - growth->since_us) / QUARTERS ||
            !t->fell_us || t->last > ABOVE_OLD_PEAK * t->fell_from)
            return true;
    }
    return false;
}
