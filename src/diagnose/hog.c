/* hog: a process that keeps more than a threshold of a core, or of the memory. */
#include "base/clock.h"
#include "base/units.h"
#include "diagnose/detector.h"

#define SUSTAINED_US (1.9 * SECOND)
#define MOST_OF_A_SHORT_RECORDING 0.8
#define VICTIM_LEAST_US (100.0 * MILLISECOND)
#define VICTIM_SHARE 0.05
#define MEMORY_STALL_SHARE 0.05

enum { CPU, MEMORY, RESOURCE_COUNT };
enum { MOST_PROGRAMS = 1024 };

/* One program's time above the threshold. */
struct hog {
    uint64_t program;
    episode_list episodes;
    struct ledger amounts; /* the level, times microseconds */
    struct ledger waited_us;
    double level_us, member_us, peak, stalled_us;
    uint64_t window;
};

struct hogs {
    struct map by_program[RESOURCE_COUNT];
    uint64_t windows;
    double observed_us, total_bytes, thresholds[RESOURCE_COUNT];
};

/* Returns the hog if this is its first process in the window. */
static struct hog *note_level(struct hogs *d, int resource, const struct window *w,
                              struct version *v, double level)
{
    struct map *hogs = &d->by_program[resource];
    uint64_t program = version_program_key(v);

    if (level < d->thresholds[resource] ||
        (hogs->count >= MOST_PROGRAMS && !map_get(hogs, program)))
        return NULL;
    struct hog *hog = map_obtain(hogs, program, sizeof(*hog));

    hog->program = program;
    hog->level_us += level * w->length_us;
    hog->member_us += w->length_us;
    hog->peak = MAX(hog->peak, level);
    ledger_add(&hog->amounts, v, level * w->length_us);
    if (hog->window == d->windows)
        return NULL;
    hog->window = d->windows;
    episodes_add(&hog->episodes, w->start_us, w->end_us);
    return hog;
}

/* Tied to the hog's core, or found there after waiting for much of the window. */
static bool shares_a_core(const struct window *w, const struct version *hog,
                          const struct account *waiter)
{
    const char *cpus = version_text(hog, PT_ALLOWED_CPUS);
    const struct process *a = state_process(w->last->state, hog->id);
    const struct process *b = state_process(w->last->state, waiter->version->id);

    if (*cpus && !strpbrk(cpus, ",-"))
        return strcmp(cpus, version_text(waiter->version, PT_ALLOWED_CPUS)) == 0;
    return a && b && process_knows(a, PF_LAST_CPU) &&
           a->values[PF_LAST_CPU] == b->values[PF_LAST_CPU] && waiter->amount >= w->length_us / 4;
}

/* With cores to spare, whoever waits does not wait for the hog, unless they share one. */
static void book_waits(struct hog *hog, const struct window *w, const struct version *v)
{
    bool saturated = window_is_saturated(w);
    const struct account *waiter;

    for (size_t at = 0; !w->has_burst && (waiter = map_next(&w->wait_us.accounts, &at));)
        if (saturated || shares_a_core(w, v, waiter))
            ledger_add(&hog->waited_us, waiter->version, waiter->amount);
}

static void on_window(void *state, const struct window *w, const struct thresholds *thresholds)
{
    struct hogs *d = state;
    const struct account *account;
    struct hog *hog;

    d->windows++;
    d->observed_us += w->length_us;
    d->total_bytes = state_memory_total_bytes(w->last->state);
    d->thresholds[CPU] = thresholds->hog_cpu_percent;
    d->thresholds[MEMORY] = thresholds->hog_memory_percent;
    for (size_t at = 0; (account = map_next(&w->cpu_us.accounts, &at));) {
        hog = note_level(d, CPU, w, account->version, 100 * account->amount / w->length_us);
        if (hog)
            book_waits(hog, w, account->version);
    }
    VEC_EACH(p, w->last->state->processes) {
        double percent = 100 * 1024 * (double)(*p)->values[PF_RSS_KIB] / d->total_bytes;

        hog = d->total_bytes > 0 && !(*p)->ended ? note_level(d, MEMORY, w, (*p)->version, percent)
                                                 : NULL;
        if (hog)
            hog->stalled_us += w->memory_stalled_us;
    }
}

static bool is_sustained(const struct hogs *d, const struct hog *hog)
{
    double least_us = MIN(SUSTAINED_US, MOST_OF_A_SHORT_RECORDING * d->observed_us);

    VEC_EACH(episode, hog->episodes)
        if ((double)(episode->end_us - episode->start_us) >= least_us)
            return true;
    return false;
}

static void describe_cpu(struct finding *f, const struct hog *hog, const struct share *share,
                         const char *who)
{
    double length_us = (double)episodes_length_us(&f->episodes);
    char *waiting = finding_add_victims(f, &hog->waited_us, share->leader,
                                        MAX(VICTIM_LEAST_US, VICTIM_SHARE * length_us));

    f->severity = waiting ? SEVERITY_WARNING : SEVERITY_INFO;
    f->summary = mem_format("%s: %s used %.0f%% of a core%s for %s%s%s.", f->node->name, who,
                            hog->level_us / hog->member_us, share->processes > 1 ? " each" : "",
                            human_seconds(length_us / 1e6).text, waiting ? "; " : "",
                            waiting ? waiting : "");
    f->advice = waiting ? mem_format("If %s is not the work that matters here, lower its priority "
                                     "(renice) or move it to other cores.",
                                     f->culprit.command)
                        : mem_text("Nothing, if this is the work that the node is for.");
    free(waiting);
}

static void describe_memory(struct finding *f, const struct hogs *d, const struct hog *hog,
                            const char *who)
{
    double length_us = (double)episodes_length_us(&f->episodes);
    bool stalled = hog->stalled_us >= MAX(VICTIM_LEAST_US, MEMORY_STALL_SHARE * length_us);

    f->severity = stalled ? SEVERITY_WARNING : SEVERITY_INFO;
    f->summary =
        mem_format("%s: %s held up to %.0f%% of the memory (%s of %s) for %s%s%s.", f->node->name,
                   who, hog->peak, human_bytes(hog->peak / 100 * d->total_bytes).text,
                   human_bytes(d->total_bytes).text, human_seconds(length_us / 1e6).text,
                   stalled ? "; tasks waited for memory for " : "",
                   stalled ? human_seconds(hog->stalled_us / 1e6).text : "");
    f->advice = mem_text(stalled ? "Give the node more memory, or this process less to hold."
                                 : "Nothing, unless it is still growing.");
}

static void report(const struct hogs *d, int resource, struct hog *hog,
                   const struct recorded_node *node, finding_list *findings)
{
    struct share share = ledger_share(&hog->amounts, hog->program);

    if (!share.leader || (resource == CPU && !is_sustained(d, hog))) {
        VEC_FREE(hog->episodes);
        return;
    }
    struct finding f = {.kind = "hog",
                        .resource = resource == CPU ? "cpu" : "memory",
                        .node = node,
                        .episodes = hog->episodes,
                        .culprit = party_of(node, share.leader),
                        .weight = hog->level_us};
    char *who = party_describe(&f.culprit, share.processes);

    if (resource == CPU)
        describe_cpu(&f, hog, &share, who);
    else
        describe_memory(&f, d, hog, who);
    finding_add_evidence(&f, "Its peak was %.0f%%; the threshold is %g%% (--hog-%s).", hog->peak,
                         d->thresholds[resource], f.resource);
    VEC_PUSH(*findings, f);
    free(who);
}

static void finish(void *state, const struct recorded_node *node, finding_list *findings)
{
    struct hogs *d = state;
    struct hog *hog;

    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        for (size_t at = 0; (hog = map_next(&d->by_program[resource], &at));) {
            report(d, resource, hog, node, findings);
            ledger_free(&hog->amounts);
            ledger_free(&hog->waited_us);
        }
        map_free(&d->by_program[resource], free);
    }
}

const struct detector hog_detector = {sizeof(struct hogs), NULL, on_window, finish};
