#include "diagnose/attribution.h"

#include "diagnose/kinship.h"

#define CALM_REACH_US (2 * SECOND)
#define SHORTEST_CALM_US (200 * MILLISECOND)
#define LEAST_EXCESS_US 1000.0
#define ASLEEP_CORES 0.01
#define DISTINCT_SHARES 0.1
#define LEAD_US \
    (500 * MILLISECOND) /* by which a process that is started for a burst comes before it */

enum { MANY_CHILDREN = 4 };

enum part {
    CALM,
    HEAD, /* mostly calm, but it ends just inside a burst: at the reading that the burst set off */
    CORE,
};

static enum part part_in(const struct segment *s, const struct burst *burst)
{
    int64_t inside_us = segment_overlap_us(s, burst);

    if (inside_us <= 0)
        return CALM;
    return !s->ends_in_sample && s->start_us < burst->start_us &&
                   2 * inside_us < s->end_us - s->start_us &&
                   s->end_us <= burst->end_us + MILLISECOND * 20
               ? HEAD
               : CORE;
}

static enum part part_among(const struct segment *s, const burst_list *all)
{
    enum part part = CALM;

    VEC_EACH(burst, *all)
        part = MAX(part, part_in(s, burst));
    return part;
}

static void stretch_add(struct stretch *stretch, const struct segment *s, const burst_list *all)
{
    VEC_EACH(burst, *all)
        stretch->in_bursts_us += (double)MAX(segment_overlap_us(s, burst), 0);
    stretch->length_us += (double)(s->end_us - s->start_us);
    segment_book(s, PF_CPU_US, 1, &stretch->cpu_us);
    segment_book(s, PF_WAIT_US, 1, &stretch->wait_us);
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
                      const struct member *v)
{
    return stretch->length_us >= (double)SHORTEST_CALM_US
               ? ledger_get(ledger, v) / stretch->length_us
               : 0;
}

/* Heads hold the first moments of bursts, which would count in favour of their maker. A side and
 * the core are two mixtures of calm and burst, so both of a process's rates can be solved for. */
static double calm_rate_in(const struct stretch *side, const struct stretch *core,
                           const struct member *v)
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
static double calm_cores(const struct surroundings *s, const struct member *v)
{
    double in_quiet = rate_in(&s->quiet, &s->quiet.cpu_us, v);

    if (s->quiet.length_us >= (double)SECOND && in_quiet < ASLEEP_CORES)
        return in_quiet;
    return MAX(calm_rate_in(&s->before, &s->core, v), calm_rate_in(&s->after, &s->core, v));
}

static void sort_segments(struct surroundings *s, const struct burst *burst,
                          const struct history *h)
{
    const burst_list *all = &h->bursts[ON_CPU];

    VEC_EACH(segment, h->segments) {
        enum part own = part_in(segment, burst), any = part_among(segment, all);

        if (segment->end_us < burst->start_us - CALM_REACH_US ||
            segment->start_us > burst->end_us + CALM_REACH_US)
            continue;
        if (own != CALM) {
            stretch_add(own == HEAD ? &s->head : &s->core, segment, all);
            stretch_add(&s->whole, segment, all);
        }
        if (own == CORE)
            s->own_us += (double)segment_overlap_us(segment, burst);
        if (own == HEAD)
            s->head_inside_us += (double)segment_overlap_us(segment, burst);
        if (any != CORE)
            stretch_add(segment->start_us < burst->start_us ? &s->before : &s->after, segment, all);
        if (any == CALM)
            stretch_add(&s->quiet, segment, all);
    }
}

static bool is_brief(const struct member *m, const struct burst *burst)
{
    return m->version->pid == EXITED_CHILDREN_PID ||
           (m->version->start_us >= burst->start_us - LEAD_US && m->ended_us);
}

static struct member *launcher_of(struct member *m, const struct burst *burst)
{
    return is_brief(m, burst) ? member_launcher(m, burst->start_us - LEAD_US) : NULL;
}

static void book_to_launcher(struct ledger *ledger, struct member *launcher,
                             const struct burst *burst)
{
    struct ledger moved = {0};

    LEDGER_EACH(account, *ledger)
        ledger_add(&moved,
                   launcher_of(account->member, burst) == launcher ? launcher : account->member,
                   account->amount);
    ledger_free(ledger);
    *ledger = moved;
}

static void follow_to_launcher(struct attribution *a, const struct burst *burst)
{
    struct ledger broods_us = {0}, counts = {0};
    struct member *launcher;

    LEDGER_EACH(account, a->excess_us) {
        if (!(launcher = launcher_of(account->member, burst)))
            continue;
        /* How many exited unseen is not known. If they did most of the work, they were many. */
        bool many = account->member->version->pid == EXITED_CHILDREN_PID &&
                    2 * account->amount > ledger_total(&a->excess_us);

        ledger_add(&broods_us, launcher, account->amount);
        ledger_add(&counts, launcher, many ? MANY_CHILDREN : 1);
    }
    launcher = ledger_top_share(&broods_us).leader;
    if (launcher && ledger_get(&counts, launcher) >= MANY_CHILDREN) {
        a->launcher = launcher;
        book_to_launcher(&a->excess_us, launcher, burst);
        book_to_launcher(&a->used_us, launcher, burst);
        book_to_launcher(&a->waited_us, launcher, burst);
    }
    ledger_free(&broods_us);
    ledger_free(&counts);
}

struct attribution attribute_burst(const struct burst *burst, const struct history *h, double cores,
                                   struct stretch *remembered)
{
    struct surroundings s = {0};
    struct attribution a = {0};
    double length_us = (double)(burst->end_us - burst->start_us);

    sort_segments(&s, burst, h);
    double own_share = s.core.in_bursts_us > 0 ? s.own_us / s.core.in_bursts_us : 1;

    if (s.before.length_us >= (double)SHORTEST_CALM_US)
        stretch_copy(remembered, &s.before);
    else
        stretch_copy(&s.before, remembered);
    LEDGER_EACH(account, s.whole.cpu_us) {
        struct member *v = account->member;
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
    LEDGER_EACH(account, s.whole.wait_us) {
        double usual = rate_in(&s.quiet, &s.quiet.wait_us, account->member) * s.whole.length_us;

        if (account->amount - usual >= LEAST_EXCESS_US)
            ledger_add(&a.waited_us, account->member, own_share * (account->amount - usual));
    }
    follow_to_launcher(&a, burst);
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
