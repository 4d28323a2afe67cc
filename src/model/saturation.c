#include "model/saturation.h"

#include <math.h>

#define ALWAYS_QUEUED 0.7
#define STRADDLED_USUAL_USE 0.25 /* above it, the ups and downs of steady work look the same */
#define RUNNABLE_RISE 2.5
#define QUEUED_RISE 0.25
#define QUEUED_RISE_IN_SPREADS 4

static bool read_load(const struct saturation *sat, const struct state *s, struct load *load)
{
    int64_t since_us = sat->last_tick_us;
    const struct series *used = state_metric(s, M_FAST_CPU_USED);
    const struct series *waiting = state_metric(s, M_FAST_CPU_WAITING);
    const struct series *running = state_metric(s, M_FAST_RUNNING);
    double cores = state_cpu_capacity(s), length_s = seconds_of(s->time_us - since_us);

    if (!used || cores <= 0 || since_us == 0 || length_s <= 0)
        return false;
    *load = (struct load){.start_us = since_us, .end_us = s->time_us};
    double per_second = 1 / length_s;

    load->use = sat->used_s * per_second / cores;
    load->use = CLAMP(load->use, 0, 1000);
    if (waiting)
        load->queued = sat->waiting_s * per_second;
    else if (running && load->use >= FULL_USE) /* less one: the agent is running too */
        load->queued = ((double)running->value - 1 - cores) / cores;
    load->queued = CLAMP(load->queued, 0, 1);
    /* A throttled group's tasks come and go from the count with each period. */
    load->runnable = running && !sat->under_quota ? (double)running->value : 0;
    return true;
}

static void learn(struct usual_load *usual, const struct load *load, unsigned ticks)
{
    double weight = usual_weight(load->end_us - load->start_us, ticks);

    usual->use += weight * (load->use - usual->use);
    if (ticks > 1)
        usual->queued_spread +=
            weight * (fabs(load->queued - usual->queued) - usual->queued_spread);
    usual->queued += weight * (load->queued - usual->queued);
    if (load->runnable > 0 && usual->runnable > 0) {
        usual->runnable_spread +=
            weight * (fabs(load->runnable - usual->runnable) - usual->runnable_spread);
        usual->runnable += weight * (load->runnable - usual->runnable);
    } else {
        usual->runnable = load->runnable;
    }
}

static bool is_crowded(const struct usual_load *usual, const struct load *load)
{
    return usual->queued > ALWAYS_QUEUED && usual->runnable > 0 &&
           load->runnable - usual->runnable >= MAX(MAX(RUNNABLE_RISE, usual->runnable / 4),
                                                   QUEUED_RISE_IN_SPREADS * usual->runnable_spread);
}

static bool is_queued(const struct usual_load *usual, const struct load *load)
{
    return is_crowded(usual, load) ||
           load->queued - usual->queued >=
               MAX(QUEUED_RISE, QUEUED_RISE_IN_SPREADS * usual->queued_spread);
}

static bool is_full(const struct usual_load *usual, double use)
{
    return use >= FULL_USE && usual->use < ALWAYS_BUSY_USE;
}

/* A burst as long as a tick mostly fills neither of the two that it lies in. Without pressure files
 * it shows in their sum, and in the tasks that were runnable between them. */
static bool straddles(const struct saturation *sat, const struct state *s, const struct load *load)
{
    double usual = sat->usual.use;

    return !state_metric(s, M_FAST_CPU_WAITING) && usual < STRADDLED_USUAL_USE &&
           sat->previous.runnable - 1 > state_cpu_capacity(s) && sat->previous.use < FULL_USE &&
           sat->previous.use + load->use - 2 * usual >= FULL_USE * (1 - usual);
}

/* How much of a tick at a burst's edge belongs to the burst. */
static int64_t part_inside_us(const struct saturation *sat, const struct load *load)
{
    const struct usual_load *usual = &sat->usual;
    double share = 0;

    if (is_crowded(usual, load))
        return load->end_us - load->start_us;

    if (is_full(usual, sat->burst.peak_use))
        share = (load->use - usual->use) / (1 - usual->use);
    if (sat->queued_in_burst)
        share = MAX(share, (load->queued - usual->queued) /
                               MAX(sat->burst.peak_queued - usual->queued, QUEUED_RISE));
    return (int64_t)(CLAMP(share, 0, 1) * (double)(load->end_us - load->start_us));
}

static void place_edges(struct saturation *sat, const struct state *s)
{
    struct burst *burst = &sat->burst;
    int64_t lead_us = part_inside_us(sat, &sat->before), tail_us = part_inside_us(sat, &sat->after);

    burst->start_us = sat->first.end_us - part_inside_us(sat, &sat->first) - lead_us;
    burst->end_us = sat->last.end_us + tail_us;
    if (sat->hot_ticks > 1) {
        burst->end_us = sat->last.start_us + part_inside_us(sat, &sat->last) + tail_us;
    } else if (sat->is_split) {
        burst->start_us = sat->first.start_us - lead_us;
        burst->end_us = sat->first.start_us + part_inside_us(sat, &sat->first) + tail_us;
    }
    double idle_us = (double)(sat->after.end_us - sat->before.start_us) -
                     (double)(burst->end_us - burst->start_us);
    double used_us = (sat->used_cores_us - sat->usual.use * idle_us) * state_cpu_capacity(s);

    burst->cpu_us = (int64_t)CLAMP(used_us, 0, (double)TIME_LIMIT_US);
    if (!state_metric(s, M_FAST_CPU_WAITING))
        burst->peak_queued = -1;
}

static double used_in(const struct load *load)
{
    return load->use * (double)(load->end_us - load->start_us);
}

static void note_hot(struct saturation *sat, const struct load *load)
{
    sat->last = *load;
    sat->hot_ticks++;
    sat->calm_ticks = 0;
    sat->queued_in_burst |= is_queued(&sat->usual, load);
    sat->burst.peak_use = MAX(sat->burst.peak_use, load->use);
    sat->burst.peak_queued = MAX(sat->burst.peak_queued, load->queued);
}

static void begin(struct saturation *sat, const struct load *load)
{
    sat->active = true;
    sat->burst = (struct burst){.start_us = load->start_us, .usual_use = sat->usual.use};
    sat->before = sat->previous;
    sat->first = *load;
    sat->hot_ticks = 0;
    sat->queued_in_burst = sat->is_split = false;
    sat->used_cores_us = used_in(&sat->before) + used_in(load);
    note_hot(sat, load);
}

static enum saturation_event carry_on(struct saturation *sat, const struct state *s,
                                      const struct load *load, bool hot)
{
    sat->used_cores_us += used_in(load);
    if (hot) {
        note_hot(sat, load);
        if (load->end_us - sat->first.start_us <=
            (sat->queued_in_burst ? LONGEST_BURST_US : LONGEST_BURST_WITHOUT_QUEUE_US))
            return SATURATION_NONE;
        sat->active = false;
        sat->usual = sat->recent;
        return SATURATION_SETTLED;
    }
    if (sat->calm_ticks++ == 0)
        sat->after = *load;
    /* A throttled group runs and stops in turns, so one calm tick does not end its burst. */
    if (sat->under_quota && sat->calm_ticks < 2)
        return SATURATION_NONE;
    sat->active = false;
    if (sat->under_quota && sat->hot_ticks < 2 && !sat->queued_in_burst)
        return SATURATION_SETTLED;
    place_edges(sat, s);
    return SATURATION_ENDED;
}

enum saturation_event saturation_feed(struct saturation *sat, const struct state *s)
{
    enum saturation_event event = SATURATION_NONE;
    struct load load;
    sat->used_s += state_added(s, M_FAST_CPU_USED);
    sat->waiting_s += state_added(s, M_FAST_CPU_WAITING);
    if (sat->last_tick_us && s->time_us - sat->last_tick_us < SHORTEST_TICK_US)
        return event;
    bool measured = read_load(sat, s, &load);

    sat->used_s = sat->waiting_s = 0;
    sat->passed_ticks = 0;
    sat->last_tick_us = s->time_us;
    if (!measured)
        return event;
    sat->ticks += sat->ticks < UINT16_MAX;
    bool hot = sat->ticks > WARM_UP_TICKS &&
               (is_full(&sat->usual, load.use) || is_queued(&sat->usual, &load));

    learn(&sat->recent, &load, sat->ticks);
    if (sat->active) {
        event = carry_on(sat, s, &load, hot);
    } else if (hot) {
        begin(sat, &load);
        event = SATURATION_BEGAN;
    } else if (sat->ticks > WARM_UP_TICKS && straddles(sat, s, &load)) {
        begin(sat, &load);
        sat->burst.peak_use = MIN(sat->before.use + load.use, 1);
        sat->is_split = true;
        event = SATURATION_BEGAN;
    } else if (sat->ticks > 1) {
        /* One tick late, so that the leading edge of a burst does not count as usual. */
        learn(&sat->usual, &sat->previous, sat->ticks - 1);
    }
    sat->previous = load;
    return event;
}

bool saturation_is_at_ease(const struct saturation *sat)
{
    return !sat->active && sat->used_s == 0 && sat->usual.queued < QUIET_QUEUE &&
           QUEUED_RISE_IN_SPREADS * sat->usual.queued_spread <= QUEUED_RISE;
}

void saturation_pass(struct saturation *sat, int64_t time_us, double use)
{
    sat->previous = (struct load){.start_us = sat->last_tick_us, .end_us = time_us, .use = use};
    sat->last_tick_us = time_us;
    sat->passed_ticks++;
}
