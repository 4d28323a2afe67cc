/* zombie: children that have exited, and that their parent does not wait for. */
#include "base/clock.h"
#include "base/units.h"
#include "diagnose/detector.h"

/* Every child is a zombie for a moment. */
#define LINGERING_US (1900 * MILLISECOND)

enum { ENOUGH_TO_RUN_OUT_OF_PIDS = 1000, MOST_PARENTS = 1024 };

struct parent {
    struct version *version; /* NULL if it cannot be seen */
    struct version *example;
    episode_list episodes;
    size_t count, most;
    uint64_t sample;
};

struct zombies {
    struct map zombies; /* since when each has been one */
    struct map parents;
    uint64_t samples;
};

static void note_lingering(struct zombies *d, const struct moment *m, const struct map *living,
                           struct version *child, int64_t since_us)
{
    struct version *version = map_get(living, (uint64_t)child->ppid);
    uint64_t key = version ? version_process_key(version) : (uint64_t)child->ppid;

    if (d->parents.count >= MOST_PARENTS && !map_get(&d->parents, key))
        return;
    struct parent *parent = map_obtain(&d->parents, key, sizeof(*parent));

    if (!parent->example)
        parent->example = version_hold(child);
    if (version) {
        version_hold(version);
        version_release(parent->version);
        parent->version = version;
    }
    parent->count = parent->sample == d->samples ? parent->count + 1 : 1;
    parent->sample = d->samples;
    parent->most = MAX(parent->most, parent->count);
    episodes_add(&parent->episodes, since_us, m->utc_us);
}

static void index_by_pid(const struct state *s, struct map *living)
{
    VEC_EACH(p, s->processes)
        if (!(*p)->ended)
            map_put(living, (uint64_t)(*p)->version->pid, (*p)->version);
}

static void on_moment(void *state, const struct moment *m)
{
    struct zombies *d = state;
    struct map still = {0}, living = {0};

    if (!batch_is_sample(m->batch))
        return;
    d->samples++;
    VEC_EACH(p, m->state->processes) {
        if ((*p)->ended || !process_is_zombie(*p))
            continue;
        uint64_t key = version_process_key((*p)->version);
        const int64_t *before_us = map_get(&d->zombies, key);
        int64_t *since_us = map_obtain(&still, key, sizeof(*since_us));

        *since_us = before_us ? *before_us : m->utc_us;
        if (m->utc_us - *since_us < LINGERING_US)
            continue;
        if (living.count == 0)
            index_by_pid(m->state, &living);
        note_lingering(d, m, &living, (*p)->version, *since_us);
    }
    map_free(&living, NULL);
    map_free(&d->zombies, free);
    d->zombies = still;
}

static void report(const struct parent *parent, const struct recorded_node *node,
                   finding_list *findings)
{
    struct finding f = {.kind = "zombie",
                        .resource = "memory",
                        .severity = parent->most >= ENOUGH_TO_RUN_OUT_OF_PIDS ? SEVERITY_WARNING
                                                                              : SEVERITY_INFO,
                        .node = node,
                        .episodes = parent->episodes,
                        .weight = (double)parent->most};

    if (parent->version)
        f.culprit = party_of(node, parent->version);
    char *who =
        parent->version ? party_describe(&f.culprit, 1) : mem_text("A process out of sight");

    f.summary = mem_format("%s: %s left %zu zombie%s unreaped for %s.", node->name, who,
                           parent->most, plural(parent->most),
                           human_seconds(seconds_of(episodes_length_us(&f.episodes))).text);
    finding_add_evidence(&f, "%s (pid %d) exited, and its parent did not wait for it.",
                         version_text(parent->example, PT_COMMAND), parent->example->pid);
    f.advice = mem_text("Each zombie holds a pid. Make the parent wait for its children, or "
                        "restart it; killing a zombie does nothing.");
    VEC_PUSH(*findings, f);
    free(who);
}

static void finish(void *state, const struct recorded_node *node, finding_list *findings)
{
    struct zombies *d = state;
    const struct parent *parent;

    for (size_t at = 0; (parent = map_next(&d->parents, &at));) {
        report(parent, node, findings);
        version_release(parent->version);
        version_release(parent->example);
    }
    map_free(&d->parents, free);
    map_free(&d->zombies, free);
}

const struct detector zombie_detector = {sizeof(struct zombies), on_moment, NULL, finish};
