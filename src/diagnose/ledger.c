#include "diagnose/ledger.h"

#include <math.h>

#include "base/units.h"

enum { MOST_ACCOUNTS = 65536, MOST_VICTIMS = 10, KTHREADD_PID = 2 };

typedef VEC(struct account *) account_list;

static int largest_first(const void *left, const void *right)
{
    const struct account *a = *(struct account *const *)left, *b = *(struct account *const *)right;

    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : COMPARE(a->version->pid, b->version->pid);
}

static account_list sorted(const struct ledger *ledger)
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
    version_release(((struct account *)value)->version);
    free(value);
}

void ledger_add(struct ledger *ledger, struct version *v, double amount)
{
    if (ledger->accounts.count >= MOST_ACCOUNTS) {
        account_list list = sorted(ledger);

        for (size_t i = list.count / 2; i < list.count; i++)
            release(map_remove(&ledger->accounts, version_process_key(list.items[i]->version)));
        VEC_FREE(list);
    }
    struct account *account =
        map_obtain(&ledger->accounts, version_process_key(v), sizeof(*account));

    version_hold(v);
    version_release(account->version);
    account->version = v;
    account->amount += amount;
}

double ledger_get(const struct ledger *ledger, const struct version *v)
{
    const struct account *account = map_get(&ledger->accounts, version_process_key(v));

    return account ? account->amount : 0;
}

void ledger_merge(struct ledger *into, const struct ledger *from)
{
    const struct account *account;

    for (size_t at = 0; (account = map_next(&from->accounts, &at));)
        ledger_add(into, account->version, account->amount);
}

double ledger_total(const struct ledger *ledger)
{
    const struct account *account;
    double total = 0;

    for (size_t at = 0; (account = map_next(&ledger->accounts, &at));)
        total += account->amount;
    return total;
}

struct share ledger_share(const struct ledger *ledger, uint64_t program_key)
{
    const struct account *account, *largest = NULL;
    struct share share = {0};

    for (size_t at = 0; (account = map_next(&ledger->accounts, &at));) {
        if (version_program_key(account->version) != program_key)
            continue;
        share.processes++;
        share.amount += account->amount;
        if (!largest || account->amount > largest->amount)
            largest = account;
    }
    share.leader = largest ? largest->version : NULL;
    return share;
}

struct share ledger_top_share(const struct ledger *ledger)
{
    account_list list = sorted(ledger);
    struct map programs = {0};
    struct share top = {0};

    VEC_EACH(account, list) {
        struct share *share =
            map_obtain(&programs, version_program_key((*account)->version), sizeof(*share));

        share->leader = share->leader ? share->leader : (*account)->version;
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

bool may_be_victim(const struct version *v)
{
    const char *command = version_text(v, PT_COMMAND);
    bool of_kernel = !*version_text(v, PT_CMDLINE) && (v->ppid == KTHREADD_PID || v->ppid == 0);

    return !of_kernel && strcmp(command, "lapwing-agent") != 0 && strcmp(command, "lapwing") != 0;
}

char *finding_add_victims(struct finding *f, const struct ledger *waits_us,
                          const struct version *culprit, double least_us)
{
    account_list list = sorted(waits_us);
    struct ledger victims = {0};
    char *words = NULL;

    VEC_EACH(each, list) {
        const struct account *account = *each;

        if (account->amount < least_us || !may_be_victim(account->version) ||
            (culprit && version_program_key(culprit) == version_program_key(account->version)))
            continue;
        ledger_add(&victims, account->version, account->amount);
        if (f->victims.count < MOST_VICTIMS) {
            VEC_PUSH(f->victims, party_of(f->node, account->version));
            VEC_LAST(f->victims).lost_seconds = round(account->amount / 1e3) / 1e3;
        }
    }
    struct share top = ledger_top_share(&victims);

    if (top.leader && top.processes > 1)
        words = mem_format("%s waited %s over %zu processes", version_text(top.leader, PT_COMMAND),
                           human_seconds(top.amount / 1e6).text, top.processes);
    else if (top.leader)
        words = mem_format("%s waited %s", version_text(top.leader, PT_COMMAND),
                           human_seconds(top.amount / 1e6).text);
    ledger_free(&victims);
    VEC_FREE(list);
    return words;
}
