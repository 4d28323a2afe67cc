/* Puts processes into findings. Private to diagnose/. */
#pragma once

#include "diagnose/finding.h"
#include "diagnose/ledger.h"

/* The caller frees it. Exited children stand for their parent. */
struct party party_of(const struct recorded_node *node, const struct member *m);
/* Does nothing for a share without a leader. */
void finding_blame(struct finding *f, struct share culprit);
void finding_add_loss(struct finding *f, const struct member *victim, double lost_us);
/* Lists as victims the programs that lost at least `least_us`, but none that works together with
 * `culprit`, which may be NULL. If there are any, the finding becomes a warning. */
void finding_add_losses(struct finding *f, const struct ledger *lost_us,
                        const struct member *culprit, double least_us);
/* Ends the summary: "; my-job waited 0.9 s." */
void finding_say_who_waited(struct finding *f);

static inline struct share share_of(struct member *m)
{
    return (struct share){.leader = m, .processes = 1};
}
