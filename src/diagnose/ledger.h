/* Amounts booked to processes. Private to diagnose/. */
#pragma once

#include "diagnose/roster.h"

struct account {
    struct member *member; /* held */
    double amount;
};

/* A zeroed ledger is empty. It is bounded: when full, it lets go of its smaller half. */
struct ledger {
    struct map accounts; /* by process */
};

/* A program's processes taken together. */
struct share {
    struct member *leader; /* its largest account; NULL if there is no such program */
    size_t processes;
    double amount;
};

typedef VEC(struct account *) account_list;

/* The ledger must not change meanwhile. */
#define LEDGER_EACH(each, ledger) MAP_EACH(const struct account, each, (ledger).accounts)

void ledger_add(struct ledger *ledger, struct member *m, double amount);
double ledger_get(const struct ledger *ledger, const struct member *m);
void ledger_merge(struct ledger *into, const struct ledger *from);
double ledger_total(const struct ledger *ledger);
/* Largest first. The caller frees the list. */
account_list ledger_sorted(const struct ledger *ledger);
struct share ledger_share(const struct ledger *ledger, uint64_t program);
struct share ledger_top_share(const struct ledger *ledger);
void ledger_free(struct ledger *ledger);
