/* Lasting CPU saturation that no single process is a hog of. If visible processes fill the node
 * together it is `oversubscribed`; if they do not, there is a `hog` that cannot be seen. */
#include <math.h>

#include "base/clock.h"
#include "base/units.h"
#include "diagnose/detector.h"

#define SUSTAINED_US (1900 * MILLISECOND)
#define EXPLAINED_SHARE 0.5
#define VICTIM_LEAST_US (100.0 * MILLISECOND)
#define VICTIM_SHARE 0.05

struct overload {
    episode_list episodes;
    struct ledger cpu_us, waited_us;
    double node_cpu_us;
};

struct overloads {
    struct overload crowded, unseen;
};

static bool has_hog(const struct window *w, double percent)
{
    const struct account *account;

    for (size_t at = 0; (account = map_next(&w->cpu_us.accounts, &at));)
        if (100 * account->amount / w->length_us >= percent)
            return true;
    return false;
}

static void on_window(void *state, const struct window *w, const struct thresholds *thresholds)
{
    struct overloads *d = state;

    if (!window_is_saturated(w))
        return;
    bool unseen = ledger_total(&w->cpu_us) < EXPLAINED_SHARE * w->node_cpu_us;
    struct overload *o = unseen ? &d->unseen : &d->crowded;

    if (!unseen && has_hog(w, thresholds->hog_cpu_percent))
        return;
    episodes_add(&o->episodes, w->start_us, w->end_us);
    o->node_cpu_us += w->node_cpu_us;
    ledger_merge(&o->cpu_us, &w->cpu_us);
    ledger_merge(&o->waited_us, &w->wait_us);
}

static void describe(struct finding *f, const struct overload *o, bool unseen)
{
    double length_us = (double)episodes_length_us(&f->episodes);
    struct share top = ledger_top_share(&o->cpu_us);
    bool named = !unseen && top.amount >= EXPLAINED_SHARE * o->node_cpu_us;
    char *waiting = finding_add_victims(f, &o->waited_us, named ? top.leader : NULL,
                                        MAX(VICTIM_LEAST_US, VICTIM_SHARE * length_us));
    struct buf text = {0};

    buf_printf(&text, "%s: CPU saturated for %s. ", f->node->name,
               human_seconds(length_us / 1e6).text);
    if (named) {
        f->culprit = party_of(f->node, top.leader);
        char *who = party_describe(&f->culprit, top.processes);

        buf_printf(&text, "%s took %.0f%% of it", who, MIN(100 * top.amount / o->node_cpu_us, 100));
        free(who);
    } else {
        buf_add_text(&text,
                     unseen ? "No visible process explains it" : "No one program stands out");
    }
    buf_printf(&text, "%s%s.", waiting ? "; " : "", waiting ? waiting : "");
    f->summary = buf_take(&text);
    f->severity = waiting ? SEVERITY_WARNING : SEVERITY_INFO;
    f->weight = length_us;
    finding_add_evidence(f, "Visible processes account for %.0f%% of the node's CPU time.",
                         MIN(100 * ledger_total(&o->cpu_us) / o->node_cpu_us, 100));
    f->advice =
        mem_text(unseen ? "Look for very short processes, and for load that this node cannot "
                          "see: other users, containers or virtual machines."
                        : "Run fewer processes at once, or give them more cores.");
    free(waiting);
}

static void report(struct overload *o, bool unseen, const struct recorded_node *node,
                   finding_list *findings)
{
    struct finding f = {.kind = unseen ? "hog" : "oversubscribed",
                        .resource = "cpu",
                        .node = node,
                        .episodes = o->episodes};

    if (episodes_length_us(&f.episodes) >= SUSTAINED_US) {
        describe(&f, o, unseen);
        VEC_PUSH(*findings, f);
    } else {
        finding_free(&f);
    }
    ledger_free(&o->cpu_us);
    ledger_free(&o->waited_us);
}

static void finish(void *state, const struct recorded_node *node, finding_list *findings)
{
    struct overloads *d = state;

    report(&d->crowded, false, node, findings);
    report(&d->unseen, true, node, findings);
}

const struct detector overload_detector = {sizeof(struct overloads), NULL, on_window, finish};
