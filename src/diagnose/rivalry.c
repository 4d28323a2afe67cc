#include "diagnose/rivalry.h"

#include <math.h>

#include "diagnose/kinship.h"

#define VICTIM_LEAST_US (100.0 * MILLISECOND)
/* Blocked time comes from a look or two each second, so it takes longer to be sure of it. */
#define LEAST_OF_IO_US (2900 * MILLISECOND)

static const struct {
    const char *remedy, *if_unseen;
} words[RESOURCE_COUNT] = {
    [ON_CPU] = {"If %s is not the work that matters here, lower its priority (renice) or move it "
                "to other cores.",
                "Look for other users, containers or virtual machines on the same cores; root on "
                "the host sees them."},
    [ON_DISK] = {"Limit the I/O of %s (ionice, io.max), or give it another disk.",
                 "Look for other users' I/O (--sudo shows it), and for other machines on the same "
                 "storage."},
    [ON_MEMORY] = {"Have %s hold less memory, give it a limit of its own, or raise the one that it "
                   "runs into.",
                   "Look at who else is under the same memory limit, in the table cgroups; --sudo "
                   "shows them all."},
    [ON_NETWORK] = {"Pace the traffic of %s, or give it another link or another time.",
                    "Look for other users' traffic (--sudo shows it), and at the switch."},
};

struct rivalry *rivalries_note(struct spells *all, const struct member *taker,
                               const struct window *w)
{
    uint64_t key = !taker ? 0 : taker->crew ? taker->crew->program : taker->program;

    return spells_note_larger(all, key, w, sizeof(struct rivalry));
}

/* Returns what was taken, as in "moved 30 MiB/s on the disk". */
static struct description describe_use(enum resource resource, double amount, double length_us)
{
    struct description use;

    if (resource == ON_CPU)
        snprintf(use.text, sizeof(use.text), "used %.0f%% of a core", 100 * amount / length_us);
    else if (resource == ON_MEMORY)
        snprintf(use.text, sizeof(use.text), "held %s of memory",
                 human_bytes(1e6 * amount / length_us).text);
    else
        snprintf(use.text, sizeof(use.text), "moved %s/s on the %s",
                 human_bytes(1e6 * amount / length_us).text, resource_name(resource));
    return use;
}

static void add_evidence(struct finding *f, const struct rivalry *r)
{
    double seconds = r->spell.length_us / 1e6;

    finding_add_evidence(f, "%s lost %.0f%% of that time.", f->victims.items[0].command,
                         100 * f->victims.items[0].lost_seconds / seconds);
    if (f->culprit.command && r->began_in_view)
        finding_add_evidence(
            f, "The waiting began when the use by %s rose; %.0f%% of that use is new.",
            f->culprit.command,
            fmin(100 * r->use_rise / fmax(ledger_total(&r->spell.amounts), 1), 100));
    else if (f->culprit.command)
        finding_add_evidence(
            f,
            "No calm time was recorded before it, so %s is named as the one that asked for more.",
            f->culprit.command);
    if (f->resource == ON_NETWORK)
        finding_add_evidence(f, "The node had %.0f drops and retransmits a second meanwhile.",
                             r->signal / seconds);
    else if (f->resource != ON_CPU && r->signal > 0)
        finding_add_evidence(f, "By the kernel's pressure figures, tasks waited for the %s for %s.",
                             resource_name(f->resource), human_seconds(r->signal).text);
}

static bool wrongs_another_owner(const struct rivalry *r, const struct member *culprit,
                                 double least_us)
{
    LEDGER_EACH(account, r->spell.lost_us)
        if (account->amount >= least_us && !member_is_bystander(account->member) &&
            (!culprit || !members_share_owner(culprit, account->member)))
            return true;
    return false;
}

static void report(const struct rivalry *r, enum resource resource, double least_share,
                   const struct exam *x, finding_list *findings)
{
    struct share culprit = ledger_top_share(&r->spell.amounts);
    double least_us = fmax(VICTIM_LEAST_US, least_share * r->spell.length_us);

    if (culprit.leader &&
        (culprit.leader->crew || culprit.leader->version->pid == EXITED_CHILDREN_PID))
        culprit = share_of(culprit.leader->crew ? culprit.leader->crew : culprit.leader);
    struct finding *f = finding_add(
        findings,
        wrongs_another_owner(r, culprit.leader, least_us) ? KIND_NOISY_NEIGHBOUR : KIND_HOG,
        resource, x->node, &r->spell.episodes);

    finding_blame(f, culprit);
    finding_add_losses(f, &r->spell.lost_us, r->against_itself ? NULL : culprit.leader, least_us);
    if (f->victims.count == 0) {
        f->episodes.count = 0;
        return;
    }
    if (culprit.leader)
        finding_say(
            f, "%s %s", party_describe(&f->culprit).text,
            describe_use(resource, ledger_total(&r->spell.amounts), r->spell.length_us).text);
    else if (resource == ON_MEMORY)
        finding_say(f, "memory ran short, though no visible process grew,");
    else
        finding_say(f, "something out of sight %s",
                    describe_use(resource, r->unseen, r->spell.length_us).text);
    finding_say(f, " for %s", human_seconds(r->spell.length_us / 1e6).text);
    finding_say_who_waited(f);
    add_evidence(f, r);
    if (culprit.leader)
        finding_advise(f, words[resource].remedy, f->culprit.command);
    else
        finding_advise(f, "%s", words[resource].if_unseen);
}

void rivalries_report(const struct spells *all, enum resource resource, double least_share,
                      const struct exam *x, finding_list *findings)
{
    MAP_EACH(const struct rivalry, r, all->by_key)
        if (exam_finds_lasting(x, &r->spell.episodes) &&
            (resource == ON_CPU || episodes_longest_us(&r->spell.episodes) >= LEAST_OF_IO_US))
            report(r, resource, least_share, x, findings);
}
