#include "diagnose/attribution.h"

#include "base/clock.h"

#define CALM_REACH_US (2 * SECOND)
#define SHORTEST_CALM_US (200 * MILLISECOND)
#define LEAST_EXCESS_US 1000.0
#define ASLEEP_CORES 0.01
#define DISTINCT_SHARES 0.1

enum role {
    CALM,
    HEAD, /* mostly calm, but it ends just inside a burst: at the reading that the burst set off */
    CORE,
};

static int64_t overlap_us(const struct segment *s, const struct burst *burst)
{
    return MIN(s->end_us, burst->end_us) - MAX(s->start_us, burst->start_us);
}

static enum role role_in(const struct segment *s, const struct burst *burst)
{
    int64_t inside_us = overlap_us(s, burst);

    if (inside_us <= 0)
        return CALM;
    return s->ends_in_reading && s->start_us < burst->start_us &&
                   2 * inside_us < s->end_us - s->start_us &&
                   s->end_us <= burst->end_us + MILLISECOND * 20
               ? HEAD
               : CORE;
}

static enum role role_among(const struct segment *s, const burst_list *all)
{
    enum role role = CALM;

    VEC_EACH(burst, *all)
        role = MAX(role, role_in(s, burst));
    return role;
}

static void stretch_add(struct stretch *stretch, const struct segment *s, const burst_list *all)
{
    VEC_EACH(burst, *all)
        stretch->in_bursts_us += (double)MAX(overlap_us(s, burst), 0);
    stretch->length_us += (double)(s->end_us - s->start_us);
    ledger_merge(&stretch->cpu_us, &s->cpu_us);
    ledger_merge(&stretch->wait_us, &s->wait_us);
}

static void stretch_copy(struct stretch *to, const struct stretch *from)
{
    stretch_free(to);
    to->length_us = from->length_us;
    to->in_bursts_us = from->in_bursts_us;
    ledger_merge(&to->cpu_us, &from->cpu_us);
    ledger_merge(&to->wait_us, &from->wait_us);
}

void stretch_free(struct stretch *stretch)
{
    ledger_free(&stretch->cpu_us);
    ledger_free(&stretch->wait_us);
}

struct surroundings {
    struct stretch before, after; /* calm segments and heads, for CPU */
    struct stretch quiet;         /* calm segments alone, since a head's waits are booked late */
    struct stretch head, core, whole;
    double head_inside_us;
    double own_us; /* of the core, which holds several bursts if readings were skipped */
};

static double rate_in(const struct stretch *stretch, const struct ledger *ledger,
                      const struct version *v)
{
    return stretch->length_us >= (double)SHORTEST_CALM_US
               ? ledger_get(ledger, v) / stretch->length_us
               : 0;
}

/* Heads hold the first moments of bursts, which would count in favour of their maker. A side and
 * the core are two mixtures of calm and burst, so both of a process's rates can be solved for. */
static double calm_rate_in(const struct stretch *side, const struct stretch *core,
                           const struct version *v)
{
    double mixed = rate_in(side, &side->cpu_us, v);

    if (mixed == 0 || core->length_us <= 0)
        return mixed;
    double side_share = side->in_bursts_us / side->length_us;
    double core_share = core->in_bursts_us / core->length_us;
    double in_core = ledger_get(&core->cpu_us, v) / core->length_us;

    if (core_share - side_share < DISTINCT_SHARES)
        return mixed;
    double calm = mixed - side_share * (in_core - mixed) / (core_share - side_share);

    return CLAMP(calm, 0, mixed);
}

/* The higher of the two sides: one that starts or stops for good at a burst did not make it. */
static double calm_cores(const struct surroundings *s, const struct version *v)
{
    double in_quiet = rate_in(&s->quiet, &s->quiet.cpu_us, v);

    if (s->quiet.length_us >= (double)SECOND && in_quiet < ASLEEP_CORES)
        return in_quiet;
    return MAX(calm_rate_in(&s->before, &s->core, v), calm_rate_in(&s->after, &s->core, v));
}

static void sort_segments(struct surroundings *s, const struct burst *burst, const burst_list *all,
                          const segment_list *segments)
{
    VEC_EACH(segment, *segments) {
        enum role own = role_in(segment, burst), any = role_among(segment, all);

        if (segment->end_us < burst->start_us - CALM_REACH_US ||
            segment->start_us > burst->end_us + CALM_REACH_US)
            continue;
        if (own != CALM) {
            stretch_add(own == HEAD ? &s->head : &s->core, segment, all);
            stretch_add(&s->whole, segment, all);
        }
        if (own == CORE)
            s->own_us += (double)overlap_us(segment, burst);
        if (own == HEAD)
            s->head_inside_us += (double)overlap_us(segment, burst);
        if (any != CORE)
            stretch_add(segment->start_us < burst->start_us ? &s->before : &s->after, segment, all);
        if (any == CALM)
            stretch_add(&s->quiet, segment, all);
    }
}

struct attribution attribute_burst(const struct burst *burst, const burst_list *all,
                                   const segment_list *segments, double cores,
                                   struct stretch *remembered)
{
    struct surroundings s = {0};
    struct attribution a = {0};
    const struct account *account;
    double length_us = (double)(burst->end_us - burst->start_us);

    sort_segments(&s, burst, all, segments);
    double own_share = s.core.in_bursts_us > 0 ? s.own_us / s.core.in_bursts_us : 1;

    if (s.before.length_us >= (double)SHORTEST_CALM_US)
        stretch_copy(remembered, &s.before);
    else
        stretch_copy(&s.before, remembered);
    for (size_t at = 0; (account = map_next(&s.whole.cpu_us.accounts, &at));) {
        struct version *v = account->version;
        double calm = calm_cores(&s, v);
        double in_core = own_share * (ledger_get(&s.core.cpu_us, v) - calm * s.core.length_us);
        double in_head = ledger_get(&s.head.cpu_us, v) - calm * s.head.length_us;
        /* Over a long head, a steady process's wobble is as large as the burst. So the head counts
         * for no more than fits in its part of the burst, and not for one that the core clears. */
        bool cleared = s.own_us >= length_us / 4 && calm * length_us > LEAST_EXCESS_US &&
                       in_core < calm * length_us / 4;
        double excess = in_core + (cleared ? 0 : CLAMP(in_head, 0, s.head_inside_us * cores));

        excess = MIN(excess, length_us * cores * 1.25);
        if (excess >= LEAST_EXCESS_US)
            ledger_add(&a.excess_us, v, excess);
        ledger_add(&a.used_us, v, MAX(excess + calm * length_us, 0));
    }
    for (size_t at = 0; (account = map_next(&s.whole.wait_us.accounts, &at));) {
        double usual = rate_in(&s.quiet, &s.quiet.wait_us, account->version) * s.whole.length_us;

        if (account->amount - usual >= LEAST_EXCESS_US)
            ledger_add(&a.waited_us, account->version, own_share * (account->amount - usual));
    }
    struct stretch *stretches[] = {&s.before, &s.after, &s.quiet, &s.head, &s.core, &s.whole};

    for (size_t i = 0; i < COUNT_OF(stretches); i++)
        stretch_free(stretches[i]);
    return a;
}

void attribution_free(struct attribution *a)
{
    ledger_free(&a->excess_us);
    ledger_free(&a->used_us);
    ledger_free(&a->waited_us);
}
