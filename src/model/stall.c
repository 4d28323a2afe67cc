#include "model/stall.h"

#include <math.h>

#include "base/clock.h"

#define RISE_IN_SPREADS 4
#define SHORTEST_STALL_US (40.0 * MILLISECOND)
#define SURE_SHARE 0.7 /* of a tick; a count that is taken at an instant needs two whole ticks */
#define SURE_COUNTED_SHARE 1.5
#define FULL_LINK 0.9
#define LOSSES_OF_A_FULL_TICK 3.0
#define NEGLIGIBLE 0.01
#define EXTRA_CORES 0.5

enum { QUIET_TICKS_PER_LESSON = 8 };

static const struct {
    enum metric_id pressure; /* METRIC_COUNT if the kernel has none */
    double least_rise;
} kinds[STALL_KIND_COUNT] = {
    [STALL_CORES] = {M_FAST_CPU_WAITING, 0.35},
    [STALL_DISK] = {M_FAST_IO_WAITING, 0.3},
    /* A task that reclaims also gets on with its work in between. */
    [STALL_MEMORY] = {M_FAST_MEMORY_WAITING, 0.15},
    [STALL_NETWORK] = {METRIC_COUNT, 0.3},
};

static bool has_pressure(enum stall_kind kind, const struct state *s)
{
    return kind != STALL_NETWORK && state_metric(s, kinds[kind].pressure);
}

static double level_of(const struct stall *stall, enum stall_kind kind, const struct state *s,
                       const struct stall_tick *tick)
{
    /* Pressure is a mean over the cores that are not idle, so a busy machine waters it down. */
    if (has_pressure(kind, s))
        return stall->waiting_s / seconds_of(tick->end_us - tick->start_us) *
               MAX(tick->used_cores + (kind == STALL_CORES ? 0 : 0.5), 1);
    if (kind == STALL_CORES) /* less one: the agent is running too */
        return MAX(state_value(s, M_FAST_RUNNING) - 1 - ceil(tick->used_cores), 0);
    if (kind == STALL_DISK)
        return state_value(s, M_FAST_BLOCKED);
    if (kind == STALL_MEMORY)
        return stall->events > 0;
    return state_value(s, M_FAST_LINK_USE) >= FULL_LINK
               ? 1
               : MIN(stall->events / LOSSES_OF_A_FULL_TICK, 1);
}

/* There are no figures by core in a container, nor for the first tick of a burst. */
static bool fills_a_core(const struct stall *stall, const struct state *s, double extra_cores)
{
    if (state_metric(s, M_FAST_FULL_CORES))
        return state_value(s, M_FAST_FULL_CORES) > 0;
    return extra_cores >=
           (stall->active ? SURE_SHARE : MAX(SURE_SHARE, RISE_IN_SPREADS * stall->cores_spread));
}

static void judge(const struct stall *stall, enum stall_kind kind, const struct state *s,
                  struct stall_tick *tick)
{
    double rise = tick->level - stall->usual, extra_cores = tick->used_cores - stall->usual_cores;

    tick->waited = rise >= MAX(kinds[kind].least_rise, RISE_IN_SPREADS * stall->spread);
    tick->share = tick->waited ? MIN(rise * (kind == STALL_MEMORY ? 2 : 1), 1) : 0;
    /* A steady process that moves fills a new core too, but it frees another. */
    if (kind == STALL_CORES && extra_cores >= EXTRA_CORES && fills_a_core(stall, s, extra_cores))
        tick->share = 1;
}

static void learn(struct stall *stall, const struct stall_tick *tick)
{
    double weight = usual_weight(tick->end_us - tick->start_us, stall->ticks);

    if (stall->ticks > 1) {
        stall->spread += weight * (fabs(tick->level - stall->usual) - stall->spread);
        stall->cores_spread +=
            weight * (fabs(tick->used_cores - stall->usual_cores) - stall->cores_spread);
    }
    stall->usual += weight * (tick->level - stall->usual);
    stall->usual_cores += weight * (tick->used_cores - stall->usual_cores);
}

static double length_of(const struct stall_tick *tick)
{
    return (double)(tick->end_us - tick->start_us);
}

static void note_hot(struct stall *stall, const struct stall_tick *tick)
{
    stall->last = *tick;
    stall->waited |= tick->waited;
    stall->peak_share = MAX(stall->peak_share, tick->share);
    stall->stalled_us += tick->share * length_of(tick);
    stall->burst.cpu_us += (int64_t)(tick->used_cores * length_of(tick));
    stall->peak_cores = MAX(stall->peak_cores, tick->used_cores);
}

static void begin(struct stall *stall, const struct stall_tick *tick, double cores)
{
    stall->active = true;
    stall->waited = false;
    stall->peak_share = stall->peak_cores = stall->stalled_us = 0;
    stall->first = stall->previous.share > 0 ? stall->previous : *tick;
    stall->burst = (struct burst){.start_us = stall->first.start_us,
                                  .usual_use = stall->usual_cores / MAX(cores, 1),
                                  .peak_queued = -1};
    if (stall->previous.share > 0)
        note_hot(stall, &stall->previous);
    note_hot(stall, tick);
}

static enum saturation_event end(struct stall *stall)
{
    const struct stall_tick *first = &stall->first, *last = &stall->last;

    stall->active = false;
    stall->burst.start_us =
        first->end_us - (int64_t)(length_of(first) * first->share / stall->peak_share);
    stall->burst.end_us =
        last->start_us + (int64_t)(length_of(last) * last->share / stall->peak_share);
    return stall->stalled_us >= SHORTEST_STALL_US ? SATURATION_ENDED : SATURATION_SETTLED;
}

static enum saturation_event advance(struct stall *stall, enum stall_kind kind,
                                     const struct state *s, const struct stall_tick *tick)
{
    bool counted =
        (kind == STALL_DISK || (kind == STALL_CORES && tick->waited)) && !has_pressure(kind, s);

    if (!stall->active) {
        if (tick->share > 0 &&
            tick->share + stall->previous.share >= (counted ? SURE_COUNTED_SHARE : SURE_SHARE)) {
            begin(stall, tick, state_cpu_capacity(s));
            return SATURATION_BEGAN;
        }
        return SATURATION_NONE;
    }
    if (tick->share == 0)
        return end(stall);
    note_hot(stall, tick);
    if (tick->end_us - stall->first.start_us <=
        (stall->waited ? LONGEST_BURST_US : LONGEST_BURST_WITHOUT_QUEUE_US))
        return SATURATION_NONE;
    stall->active = false;
    stall->ticks = 0; /* what is usual is learnt anew */
    return SATURATION_SETTLED;
}

static enum saturation_event take_tick(struct stall *stall, enum stall_kind kind,
                                       const struct state *s)
{
    struct stall_tick tick = {.start_us = stall->last_tick_us, .end_us = s->time_us};

    stall->used_s += state_added(s, M_FAST_CPU_USED);
    if (kind != STALL_NETWORK)
        stall->waiting_s += state_added(s, kinds[kind].pressure);
    stall->events += state_added(s, kind == STALL_NETWORK ? M_FAST_LOSSES : M_FAST_RECLAIMED);
    if (tick.start_us && length_of(&tick) < SHORTEST_TICK_US)
        return SATURATION_NONE;
    tick.used_cores = CLAMP(stall->used_s / length_of(&tick) * 1e6, 0, UINT16_MAX);
    tick.level = level_of(stall, kind, s, &tick);
    stall->used_s = stall->waiting_s = stall->events = 0;
    stall->last_tick_us = s->time_us;
    if (!tick.start_us)
        return SATURATION_NONE;
    stall->pressed =
        tick.level >= kinds[kind].least_rise && stall->previous.level >= kinds[kind].least_rise;
    if (stall->ticks >= WARM_UP_TICKS)
        judge(stall, kind, s, &tick);
    enum saturation_event event = advance(stall, kind, s, &tick);

    /* One tick late, so that the leading edge of a burst does not count as usual. */
    if (!stall->active && event == SATURATION_NONE && stall->previous.end_us) {
        stall->ticks += stall->ticks < UINT16_MAX;
        learn(stall, &stall->previous);
    }
    stall->previous = tick;
    return event;
}

static void stall_pass(struct stall *stall, int64_t time_us, double used_cores)
{
    stall->previous = (struct stall_tick){
        .start_us = stall->last_tick_us, .end_us = time_us, .used_cores = used_cores};
    stall->last_tick_us = time_us;
}

/* Nearly every tick of the disk, memory and the network is like this, and teaches nothing. */
static bool stays_at_rest(const struct stall *stall, enum stall_kind kind, const struct state *s)
{
    if (!stall->at_rest)
        return false;
    if (kind == STALL_NETWORK)
        return !state_metric(s, M_FAST_LINK_USE);
    const struct series *pressure = state_metric(s, kinds[kind].pressure);

    return pressure && series_added(s, pressure) == 0;
}

enum saturation_event stall_feed(struct stall *stall, enum stall_kind kind, const struct state *s)
{
    if (stays_at_rest(stall, kind, s)) {
        stall_pass(stall, s->time_us, 0);
        return SATURATION_NONE;
    }
    enum saturation_event event = take_tick(stall, kind, s);

    stall->at_rest = kind != STALL_CORES && !stall->active && stall->ticks > WARM_UP_TICKS &&
                     stall->previous.level + stall->waiting_s + stall->events == 0 &&
                     stall->usual + stall->spread < NEGLIGIBLE;
    return event;
}

enum saturation_event stall_feed_cores(struct stall *stall, const struct saturation *node,
                                       const struct state *s)
{
    enum saturation_event event = stall_feed(stall, STALL_CORES, s);
    double cores = state_cpu_capacity(s);

    /* A quota makes a group run and stop in turns. */
    stall->overtaken = (stall->overtaken && event != SATURATION_BEGAN) || node->active ||
                       node->under_quota || cores <= 1;
    stall->burst.of_few_cores = true;
    stall->burst.peak_use = stall->peak_cores / MAX(cores, 1);
    return stall->overtaken && event != SATURATION_NONE ? SATURATION_SETTLED : event;
}

static bool is_at_ease(const struct stall *cores)
{
    return !cores->active && cores->usual_cores < QUIET_CORES && cores->usual < QUIET_QUEUE &&
           RISE_IN_SPREADS * cores->spread <= kinds[STALL_CORES].least_rise &&
           RISE_IN_SPREADS * cores->cores_spread <= SURE_SHARE;
}

bool quiet_tick_pass(struct saturation *node, struct stall *cores, const struct state *s,
                     double capacity)
{
    int64_t length_us = s->time_us - node->last_tick_us;
    double length_s = seconds_of(length_us), used_s = state_added(s, M_FAST_CPU_USED);

    if (node->passed_ticks + 1 >= QUIET_TICKS_PER_LESSON || node->ticks <= QUIET_TICKS_PER_LESSON ||
        capacity < 1 || length_us < SHORTEST_TICK_US || used_s >= QUIET_CORES * length_s ||
        !state_metric(s, M_FAST_CPU_WAITING) ||
        state_added(s, M_FAST_CPU_WAITING) >= QUIET_QUEUE * length_s ||
        !saturation_is_at_ease(node) || !is_at_ease(cores))
        return false;
    saturation_pass(node, s->time_us, used_s / length_s / capacity);
    stall_pass(cores, s->time_us, used_s / length_s);
    return true;
}
