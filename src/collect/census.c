#include "collect/census.h"

#include <math.h>

#define PERIOD_US (2500 * MILLISECOND)
#define PERIOD_AMONG_MANY_US (4500 * MILLISECOND)
#define UNSEEN_RUN_MS 25.0 /* beyond the rounding of the node's counter */
#define MOST_UNSEEN_RUN_MS 100.0
#define UNSEEN_IN_SPREADS 3
#define SPREAD_WEIGHT 0.2
#define UNSEEN_MEMORY_MS 5000.0
#define CULPRIT_SHARE 0.25 /* the least of a burst that its maker takes */

enum { COUNT_TO_LEARN_WHO_SLEEPS = 3, MANY_PROCESSES = 5000 };

static const struct series *node_time(const struct editor *ed)
{
    return state_metric(&ed->state, M_FAST_CPU_USED);
}

/* A hypervisor's steal counts as use of the node, but of no process. */
static int64_t stolen_ms(const struct editor *ed)
{
    int64_t ticks = 0;

    VEC_EACH(change, ed->batch.series_changes)
        if (ed->series.items[change->id].metric == M_CPU && change->op == CHANGE_ADD &&
            span_after(span_of(ed->state.series.items[change->id].spec.labels), "steal").at)
            ticks += change->value;
    return 10 * ticks;
}

static double unseen_ms(const struct census *c, const struct series *node_ms)
{
    return (double)(node_ms->value - c->node_ms - c->stolen_ms) - (double)c->seen_run_ns / 1e6;
}

bool census_is_overdue(const struct census *c, const struct editor *ed, const struct look *look)
{
    int64_t period_us =
        ed->state.processes.count > MANY_PROCESSES ? PERIOD_AMONG_MANY_US : PERIOD_US;

    /* At a stall's edge, because it takes no CPU time to block. */
    return !node_time(ed) || c->count < COUNT_TO_LEARN_WHO_SLEEPS ||
           (look ? look->at_edge : ed->batch.time_us - c->taken_us >= period_us);
}

bool census_is_due(struct census *c, const struct editor *ed, const struct look *look)
{
    const struct series *node_ms = node_time(ed);
    int64_t since_us = ed->batch.time_us - c->taken_us;

    c->stolen_ms += stolen_ms(ed);
    if (census_is_overdue(c, ed, look))
        return true;
    double surprise_ms = unseen_ms(c, node_ms) - c->unseen_cores * (double)since_us / MILLISECOND;

    double least_ms = CLAMP(UNSEEN_IN_SPREADS * c->spread_ms, UNSEEN_RUN_MS, MOST_UNSEEN_RUN_MS);

    if (!look)
        return surprise_ms >= least_ms;
    /* All that a dormant process has used is the burst's, so its end is soon enough to read it. */
    return look->ended &&
           surprise_ms >= fmax(least_ms, CULPRIT_SHARE * (double)look->ended->cpu_us / MILLISECOND);
}

void census_note_taken(struct census *c, const struct editor *ed)
{
    const struct series *node_ms = node_time(ed);
    double since_ms = (double)(ed->batch.time_us - c->taken_us) / MILLISECOND;

    if (node_ms && c->node_ms && since_ms > 0) {
        double surprise_ms = unseen_ms(c, node_ms) - c->unseen_cores * since_ms;

        c->unseen_cores += MIN(since_ms / UNSEEN_MEMORY_MS, 1) * surprise_ms / since_ms;
        c->spread_ms +=
            SPREAD_WEIGHT * (fmin(fabs(surprise_ms), MOST_UNSEEN_RUN_MS) - c->spread_ms);
    }
    *c = (struct census){.taken_us = ed->batch.time_us,
                         .node_ms = node_ms ? node_ms->value : 0,
                         .unseen_cores = c->unseen_cores,
                         .spread_ms = c->spread_ms,
                         .count = MIN(c->count + 1, COUNT_TO_LEARN_WHO_SLEEPS)};
}
