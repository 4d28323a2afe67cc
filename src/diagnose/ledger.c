#include "diagnose/ledger.h"

enum { MOST_ACCOUNTS = 8192 };

static int largest_first(const void *left, const void *right)
{
    const struct account *a = *(struct account *const *)left, *b = *(struct account *const *)right;

    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : COMPARE(a->member->version->pid, b->member->version->pid);
}

account_list ledger_sorted(const struct ledger *ledger)
{
    account_list list = {0};
    struct account *account;

    for (size_t at = 0; (account = map_next(&ledger->accounts, &at));)
        VEC_PUSH(list, account);
    VEC_SORT(list, largest_first);
    return list;
}

static void release(void *value)
{
    member_release(((struct account *)value)->member);
    free(value);
}

void ledger_add(struct ledger *ledger, struct member *m, double amount)
{
    if (ledger->accounts.count >= MOST_ACCOUNTS) {
        account_list list = ledger_sorted(ledger);

        for (size_t i = list.count / 2; i < list.count; i++)
            release(map_remove(&ledger->accounts, list.items[i]->member->key));
        VEC_FREE(list);
    }
    struct account *account = map_obtain(&ledger->accounts, m->key, sizeof(*account));

    member_keep(&account->member, m);
    account->amount += amount;
}

double ledger_get(const struct ledger *ledger, const struct member *m)
{
    const struct account *account = map_get(&ledger->accounts, m->key);

    return account ? account->amount : 0;
}

void ledger_merge(struct ledger *into, const struct ledger *from)
{
    LEDGER_EACH(account, *from)
        ledger_add(into, account->member, account->amount);
}

double ledger_total(const struct ledger *ledger)
{
    double total = 0;

    LEDGER_EACH(account, *ledger)
        total += account->amount;
    return total;
}

struct share ledger_share(const struct ledger *ledger, uint64_t program)
{
    struct share share = {0};
    double largest = 0;

    LEDGER_EACH(account, *ledger) {
        if (account->member->program != program)
            continue;
        share.processes++;
        share.amount += account->amount;
        if (!share.leader || account->amount > largest) {
            share.leader = account->member;
            largest = account->amount;
        }
    }
    return share;
}

struct share ledger_top_share(const struct ledger *ledger)
{
    account_list list = ledger_sorted(ledger);
    struct map programs = {0};
    struct share top = {0};

    VEC_EACH(account, list) {
        struct share *share = map_obtain(&programs, (*account)->member->program, sizeof(*share));

        share->leader = share->leader ? share->leader : (*account)->member;
        share->processes++;
        share->amount += (*account)->amount;
        if (share->amount > top.amount)
            top = *share;
    }
    map_free(&programs, free);
    VEC_FREE(list);
    return top;
}

void ledger_free(struct ledger *ledger)
{
    map_free(&ledger->accounts, release);
}
