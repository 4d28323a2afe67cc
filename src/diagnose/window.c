#include "diagnose/window.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_WINDOW_US (0.75 * SECOND)
#define SATURATED_USE 0.85

void window_free(struct window *w)
{
    ledger_free(&w->cpu_us);
    ledger_free(&w->wait_us);
    *w = (struct window){.saturation = w->saturation};
}

static double added_us(const struct state *s, const struct series *series)
{
    return series ? 1e6 * series_scaled(&series->spec, series_added(s, series)) : NAN;
}

static void add_sample(struct window *w, const struct moment *m)
{
    const struct state *s = m->state;

    if (w->length_us == 0)
        w->start_us = run_utc_us(m->run, s->interval_start_us);
    w->end_us = m->utc_us;
    w->last = m;
    w->length_us += (double)state_interval_us(s);
    w->node_cpu_us += added_us(s, state_metric(s, M_CPU_USED));
    w->cpu_queued_us += added_us(s, state_cpu_pressure(s));
    w->memory_stalled_us += fmax(added_us(s, state_memory_pressure(s)), 0);
    w->has_burst |= w->saturation.active;
    VEC_EACH(p, s->touched) {
        if ((*p)->used[USE_CPU_US] > 0)
            ledger_add(&w->cpu_us, (*p)->version, (double)(*p)->used[USE_CPU_US]);
        if ((*p)->used[USE_WAIT_US] > 0)
            ledger_add(&w->wait_us, (*p)->version, (double)(*p)->used[USE_WAIT_US]);
    }
}

bool window_feed(struct window *w, const struct moment *m)
{
    if (w->complete || m->after_break)
        window_free(w);
    if (m->after_break)
        w->saturation =
            (struct saturation){.under_quota = node_fact_is(m->node, FACT_CPU_QUOTA, "yes")};
    if (m->batch->kind == BATCH_FAST)
        w->has_burst |= saturation_feed(&w->saturation, m->state) == SATURATION_ENDED;
    else if (batch_is_sample(m->batch))
        add_sample(w, m);
    w->complete = w->length_us >= SHORTEST_WINDOW_US;
    return w->complete;
}

double window_cpu_use(const struct window *w)
{
    double cores = state_cpu_capacity(w->last->state);

    return cores > 0 ? w->node_cpu_us / w->length_us / cores : NAN;
}

bool window_is_saturated(const struct window *w)
{
    return window_cpu_use(w) >= SATURATED_USE;
}
