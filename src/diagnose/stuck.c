/* stuck: a process that stays in uninterruptible sleep. On NFS or Lustre it names the mount, and
 * the job that floods that file system from any node. */
#include <math.h>

#include "diagnose/exam.h"
#include "diagnose/kinship.h"
#include "diagnose/spell.h"
#include "diagnose/timeline.h"

#define MOSTLY_BLOCKED 0.8
#define PROGRESS_US (2.0 * MILLISECOND)
#define SLOW_CALL_SECONDS 0.1
#define BYTES_OF_A_CALL 65536.0
#define FLOOD_CALLS_A_SECOND 100
#define SAME_TIME 0.7
#define FEWEST_LOOKS 2.5
#define FLOOD_SHARE 0.5
#define CRITICAL_TIMES_AS_LONG 24

enum { MOST_SERVERS = 64 };
enum { ON_SERVER_US };

/* An NFS export or a Lustre file system, as one node uses it. */
struct server {
    char *name, *mount;
    struct timeline calls, seconds;
    double now_calls, now_seconds, now_bytes;
};

struct stuck {
    struct spells by_process;
    struct map servers;
};

static bool is_of_a_server(const char *channel)
{
    static const char *const starts[] = {"rpc_", "__rpc", "nfs",  "_nfs", "ptlrpc", "ldlm",
                                         "ll_",  "cl_",   "osc_", "mdc_", "lov_",   "obd_"};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (span_starts(span_of(channel), starts[i]))
            return true;
    return false;
}

static struct server *server_of(struct stuck *d, const struct meter *meter)
{
    uint64_t key = hash_span(meter->subject, 0);

    if (d->servers.count >= MOST_SERVERS && !map_get(&d->servers, key))
        return NULL;
    struct server *server = map_obtain(&d->servers, key, sizeof(*server));

    server->name = server->name ? server->name : mem_text(meter->subject.at);
    return server;
}

/* Whoever moves the bytes; and calls without bytes cost their maker system time and sleep. */
static struct slot busiest_caller(const struct window *w, double bytes, double calls)
{
    struct slot top = {0};
    bool by_bytes = bytes >= calls * BYTES_OF_A_CALL / 16;

    VEC_EACH(t, w->teams) {
        double weight = by_bytes ? activity_bytes(&t->all, ON_DISK) / fmax(bytes, 1)
                                 : 1000 * t->all.used[PF_SYSTEM_MS] / w->length_us *
                                       (t->all.used[PF_BLOCKED_US] > 0);

        if (weight > top.member_amount && !member_is_bystander(t->all.member) &&
            (!by_bytes || weight >= FLOOD_SHARE / 2))
            top = (struct slot){.member = t->all.member, .member_amount = weight};
    }
    return top;
}

/* True if a server's answers are slow. */
static bool note_servers(struct stuck *d, const struct exam *x)
{
    bool slow = false;

    for (enum role role = ROLE_REMOTE_MOUNT; role <= ROLE_REMOTE_BYTES; role++) {
        VEC_EACH(meter, x->meters.by_role[role]) {
            struct server *server =
                role == ROLE_REMOTE_MOUNT || meter_added(*meter) > 0 || x->window.serial < 2
                    ? server_of(d, *meter)
                    : NULL;

            if (server && role == ROLE_REMOTE_MOUNT && !server->mount)
                server->mount =
                    mem_format("%.*s", SPAN_ARG(series_label(&(*meter)->spec, "mountpoint")));
            else if (server && role != ROLE_REMOTE_MOUNT)
                *(role == ROLE_REMOTE_CALLS  ? &server->now_calls
                  : role == ROLE_REMOTE_TIME ? &server->now_seconds
                                             : &server->now_bytes) += meter_added(*meter);
        }
    }
    MAP_EACH(struct server, server, d->servers) {
        struct slot slot = busiest_caller(&x->window, server->now_bytes, server->now_calls);

        slot.start_us = x->window.start_us;
        slot.end_us = x->window.end_us;
        slot.amount = fmax(server->now_calls, server->now_bytes / BYTES_OF_A_CALL);
        slot.member_amount = slot.member ? slot.amount : 0;
        timeline_add(&server->calls, slot);
        timeline_add(&server->seconds,
                     (struct slot){slot.start_us, slot.end_us, .amount = server->now_seconds});
        slow |= server->now_seconds > SLOW_CALL_SECONDS * server->now_calls;
        server->now_calls = server->now_seconds = server->now_bytes = 0;
    }
    return slow;
}

static void on_window(void *state, const struct exam *x)
{
    struct stuck *d = state;
    const struct window *w = &x->window;
    bool slow_server = note_servers(d, x);

    VEC_EACH(a, w->activities) {
        if (a->used[PF_BLOCKED_US] < MOSTLY_BLOCKED * w->length_us ||
            member_is_bystander(a->member))
            continue;
        const struct process *p = member_process(a->member, x->now->state);
        const char *channel = p ? facts_channel(&x->node->facts, p->values[PF_WAIT_CHANNEL]) : NULL;
        bool moves = a->used[PF_CPU_US] >= PROGRESS_US || activity_bytes(a, ON_DISK) > 0 ||
                     a->used[PF_MAJOR_FAULTS] > 0;
        /* A wait for a page says nothing of where the page comes from. */
        bool on_server =
            is_of_a_server(channel) || (slow_server && (!channel || strstr(channel, "wait")));
        struct spell *spell = !moves || (on_server && slow_server)
                                  ? spells_note(&d->by_process, a->member->key, w)
                                  : NULL;

        if (!spell)
            continue;
        ledger_add(&spell->lost_us, a->member, w->length_us);
        spell->figures[ON_SERVER_US] += on_server ? w->length_us : 0;
        if (channel)
            mem_replace_text(&spell->name, channel);
    }
}

/* The one whose calls took the most time; if none was answered, the one that stopped answering. */
static const struct server *server_behind(const struct stuck *d, const struct exam *x,
                                          const episode_list *episodes)
{
    const struct server *found = NULL;
    double most = 0;

    MAP_EACH(const struct server, server, d->servers) {
        char *fact = mem_format(FACT_BLIND_PREFIX "mount.%s", server->mount ? server->mount : "");
        double weight = facts_get(&x->node->facts, fact)
                            ? INFINITY
                            : timeline_within(&server->seconds, episodes, NULL);

        if (d->servers.count == 1 ||
            weight > fmax(most, seconds_of(episodes_length_us(episodes)) / 4)) {
            found = server;
            most = weight;
        }
        free(fact);
    }
    return found;
}

/* Who made the calls to a server in some stretch of time. An outage asks this for every node. */
struct flood {
    uint64_t server;
    episode_list episodes;
    double calls_a_second, share;
    struct party maker; /* without a command if nobody stands out */
};

static void find_flood(struct flood *flood, const exam_list *all)
{
    const struct exam *busiest = NULL;
    struct ledger callers = {0};
    struct share most = {0};
    double total = 0, seconds = seconds_of(episodes_length_us(&flood->episodes));

    VEC_EACH(x, *all) {
        const struct server *server =
            map_get(&((const struct stuck *)EXAM_STATE(*x, stuck))->servers, flood->server);
        struct ledger own = {0};

        total += server ? timeline_within(&server->calls, &flood->episodes, &own) : 0;
        struct share top = ledger_top_share(&own);

        if (top.amount > most.amount) {
            most = top;
            busiest = *x;
        }
        ledger_merge(&callers, &own);
        ledger_free(&own);
    }
    struct share job = busiest ? ledger_share(&callers, most.leader->program) : most;

    party_free(&flood->maker);
    flood->calls_a_second = total / seconds;
    flood->share = job.amount / fmax(total, 1);
    if (busiest && flood->share >= FLOOD_SHARE && job.amount >= FLOOD_CALLS_A_SECOND * seconds) {
        flood->maker = party_of(busiest->node, most.leader);
        flood->maker.processes = job.processes;
    }
    ledger_free(&callers);
}

static void blame_flood(struct finding *f, const struct server *server, const exam_list *all,
                        struct flood *last)
{
    if (last->server != hash_text(server->name, 0) ||
        episodes_share_within(&f->episodes, &last->episodes, SECOND) < SAME_TIME ||
        episodes_share_within(&last->episodes, &f->episodes, SECOND) < SAME_TIME) {
        last->server = hash_text(server->name, 0);
        last->episodes.count = 0;
        episodes_merge(&last->episodes, &f->episodes);
        find_flood(last, all);
    }
    finding_add_evidence(f, "The recorded nodes made %.0f calls a second to it meanwhile.",
                         last->calls_a_second);
    if (!last->maker.command)
        return;
    f->culprit = party_copy(&last->maker);
    finding_say(f, " %s on %s made %.0f%% of the calls to it.", party_describe(&f->culprit).text,
                f->culprit.node->name, 100 * last->share);
    finding_advise(f, "Have %s make fewer and larger calls, or work on a local disk.",
                   f->culprit.command);
}

static void describe(struct finding *f, const struct spell *spell, const struct exam *x,
                     const exam_list *all, struct flood *flood)
{
    bool remote = 2 * spell->figures[ON_SERVER_US] >= spell->length_us;
    const struct server *server =
        remote ? server_behind(EXAM_STATE(x, stuck), x, &f->episodes) : NULL;
    struct party first = f->victims.items[0];

    first.processes = (size_t)f->weight;
    f->severity = finding_seconds(f) >= CRITICAL_TIMES_AS_LONG * x->thresholds->stuck_seconds
                      ? SEVERITY_CRITICAL
                      : SEVERITY_WARNING;
    finding_say(f, "%s was stuck in uninterruptible sleep for %s", party_describe(&first).text,
                human_seconds(finding_seconds(f)).text);
    if (server)
        finding_say(f, ", on %s%s%s%s.", server->mount ? server->mount : server->name,
                    server->mount ? " (" : "", server->mount ? server->name : "",
                    server->mount ? ")" : "");
    else
        finding_say(f, remote ? ", on a file server." : ".");
    if (spell->name)
        finding_add_evidence(f, "It slept in the kernel's %s, at every look.", spell->name);
    else
        finding_add_evidence(
            f, "It was in state D at every look; where in the kernel, only root can read.");
    if (remote)
        finding_advise(
            f, "Check the file server and the way to it; the process wakes when it answers.");
    else
        finding_advise(f,
                       "See what it waits for in /proc/%d/stack: a disk, a frozen file system or a "
                       "child. Signals may not reach it.",
                       first.pid);
    if (server)
        blame_flood(f, server, all, flood);
    else if (!remote)
        f->culprit = party_copy(&first);
}

/* Those that sleep in the same place at the same time are one finding. */
static void report_node(const struct exam *x, const exam_list *all, struct flood *flood,
                        finding_list *findings)
{
    VEC(const struct spell *) firsts = {0};
    size_t base = findings->count;

    SPELLS_EACH(spell, ((const struct stuck *)EXAM_STATE(x, stuck))->by_process) {
        size_t at = 0;

        if ((double)episodes_longest_us(&spell->episodes) <
            fmax((x->thresholds->stuck_seconds - 0.1) * SECOND,
                 FEWEST_LOOKS * (double)x->subject->interval_us))
            continue;
        while (at < firsts.count &&
               !((spell->figures[ON_SERVER_US] > 0
                      ? firsts.items[at]->figures[ON_SERVER_US] > 0
                      : span_equal(span_of(spell->name), span_of(firsts.items[at]->name))) &&
                 episodes_share_within(&spell->episodes, &findings->items[base + at].episodes,
                                       SECOND) > 0))
            at++;
        if (at == firsts.count) {
            VEC_PUSH(firsts, spell);
            finding_add(findings, KIND_STUCK, ON_DISK, x->node, &spell->episodes);
        }
        episodes_merge(&findings->items[base + at].episodes, &spell->episodes);
        finding_add_losses(&findings->items[base + at], &spell->lost_us, NULL, 0);
        findings->items[base + at].weight++;
    }
    for (size_t at = 0; at < firsts.count; at++)
        if (findings->items[base + at].victims.count > 0)
            describe(&findings->items[base + at], firsts.items[at], x, all, flood);
        else
            findings->items[base + at].episodes.count = 0;
    VEC_FREE(firsts);
}

static void compare(const exam_list *all, const struct recording *r, finding_list *findings)
{
    struct flood flood = {0};

    (void)r;
    VEC_EACH(x, *all)
        report_node(*x, all, &flood, findings);
    party_free(&flood.maker);
    VEC_FREE(flood.episodes);
}

static void release_server(void *value)
{
    struct server *server = value;

    free(server->name);
    free(server->mount);
    timeline_free(&server->calls);
    timeline_free(&server->seconds);
    free(server);
}

static void release(void *state)
{
    struct stuck *d = state;

    spells_free(&d->by_process);
    map_free(&d->servers, release_server);
}

const struct detector stuck_detector = {sizeof(struct stuck), .on_window = on_window,
                                        .compare = compare, .release = release};
