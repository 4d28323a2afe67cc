/* Amounts booked to processes, which outlast the state that the processes came from. */
#pragma once

#include "diagnose/finding.h"

struct account {
    struct version *version; /* the latest that was booked to; held */
    double amount;
};

/* A zeroed ledger is empty. It is bounded: when full, it lets go of its smaller half. */
struct ledger {
    struct map accounts; /* by process */
};

/* A program's processes taken together. */
struct share {
    struct version *leader; /* its largest account; NULL if there is no such program */
    size_t processes;
    double amount;
};

void ledger_add(struct ledger *ledger, struct version *v, double amount);
double ledger_get(const struct ledger *ledger, const struct version *v);
void ledger_merge(struct ledger *into, const struct ledger *from);
double ledger_total(const struct ledger *ledger);
struct share ledger_share(const struct ledger *ledger, uint64_t program_key);
struct share ledger_top_share(const struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* False for the kernel's threads and Lapwing's own, whose waiting is nobody's loss. */
bool may_be_victim(const struct version *v);
/* Lists as victims those who waited at least `least_us`, other than the `culprit`'s program, which
 * may be NULL. Returns "my-job waited 0.9 s" for the caller to free, or NULL if there are none. */
char *finding_add_victims(struct finding *f, const struct ledger *waits_us,
                          const struct version *culprit, double least_us);
