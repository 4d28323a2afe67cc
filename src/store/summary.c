#include "store/summary.h"

#include "base/clock.h"

struct group_summary {
    uint32_t version_id;
    struct spread cpu, rss;
};

struct process_summary {
    uint32_t id, changed, was_set, known; /* the last three hold FIELD_BITs */
    int64_t added[PF_COUNT], values[PF_COUNT];
    bool ended, superseded;
    int64_t ended_us;
};

static const struct {
    enum grouping grouping;
    enum extent_kind cpu, rss;
} group_kinds[] = {{GROUP_PROCESS, EXTENT_PROCESS_CPU, EXTENT_PROCESS_RSS},
                   {GROUP_USER, EXTENT_USER_CPU, EXTENT_USER_RSS},
                   {GROUP_COMMAND, EXTENT_COMMAND_CPU, EXTENT_COMMAND_RSS}};

static void spread_add(struct spread *spread, double value)
{
    value = CLAMP(value, -4e18, 4e18);
    spread->min = spread->count ? MIN(spread->min, value) : value;
    spread->max = spread->count ? MAX(spread->max, value) : value;
    spread->sum += value;
    spread->count++;
}

static void spread_series(struct summary *sum, const struct state *s, enum lane lane,
                          int64_t interval_us)
{
    VEC_EACH(series, s->series) {
        if (!series->known || series->spec.lane != lane)
            continue;
        struct spread *spread = &sum->series.items[series->spec.id].spread;

        if (series->spec.kind == SERIES_GAUGE)
            spread_add(spread, (double)series->value);
        else if (interval_us > 0)
            spread_add(spread, (double)series_added(s, series) / seconds_of(interval_us));
    }
}

static void spread_groups(struct summary *sum, const struct state *s, int64_t interval_us)
{
    for (size_t kind = 0; kind < COUNT_OF(group_kinds); kind++) {
        tally_sample(&sum->tally, s, group_kinds[kind].grouping);
        VEC_EACH(entry, sum->tally.entries) {
            struct group_summary *group =
                map_obtain(&sum->groups[kind], entry->key, sizeof(*group));

            group->version_id = entry->latest->version->id;
            if (interval_us > 0)
                spread_add(&group->cpu, (double)entry->used[USE_CPU_US] / seconds_of(interval_us));
            if (entry->living)
                spread_add(&group->rss, (double)entry->rss_kib);
        }
    }
}

static struct process_summary *process_summary(struct summary *sum, uint32_t id)
{
    struct process_summary *p = map_obtain(&sum->processes, id, sizeof(*p));

    p->id = id;
    return p;
}

static void add_process_changes(struct summary *sum, const struct state *s, const struct batch *b)
{
    VEC_EACH(change, b->process_changes) {
        struct process_summary *p = process_summary(sum, change->id);
        const struct process *now = state_process(s, change->id);

        p->changed |= FIELD_BIT(change->field);
        p->known = now->known;
        p->values[change->field] = now->values[change->field];
        if (change->op == CHANGE_ADD)
            p->added[change->field] = wrapping_add(p->added[change->field], change->value);
        else
            p->was_set |= FIELD_BIT(change->field);
    }
    VEC_EACH(ending, b->endings) {
        struct process_summary *p = process_summary(sum, ending->id);

        p->ended = true;
        p->superseded = ending->superseded;
        p->ended_us = b->time_us - ending->ago_us;
    }
}

void summary_add(struct summary *sum, const struct state *s, const struct batch *b)
{
    VEC_EXTEND(sum->series, s->series.count);
    VEC_EACH(spec, b->specs)
        VEC_PUSH(sum->result.specs, series_spec_copy(spec));
    VEC_EACH(version, b->versions)
        VEC_PUSH(sum->result.versions, version_hold(*version));
    VEC_EACH(change, b->series_changes) {
        struct series_summary *series = &sum->series.items[change->id];

        series->was_set |= change->op != CHANGE_ADD;
        if (change->op == CHANGE_ADD)
            series->added = wrapping_add(series->added, change->value);
    }
    add_process_changes(sum, s, b);
    if (b->kind == BATCH_FAST) {
        spread_series(sum, s, LANE_FAST, sum->tick_us ? b->time_us - sum->tick_us : 0);
        sum->tick_us = b->time_us;
    } else if (b->kind == BATCH_SAMPLE) {
        spread_series(sum, s, LANE_SLOW, state_interval_us(s));
        spread_groups(sum, s, state_interval_us(s));
    }
}

/* Changes that end at the right value, and of which exactly `added` counts as use. */
static void put_net_change(change_list *changes, struct change final, int64_t added, bool was_set,
                           bool known)
{
    if (was_set)
        VEC_PUSH(*changes, (struct change){final.id, final.field, CHANGE_SET,
                                           wrapping_sub(final.value, added)});
    if (added != 0 || !was_set)
        VEC_PUSH(*changes, (struct change){final.id, final.field, CHANGE_ADD, added});
    if (!known)
        VEC_PUSH(*changes, (struct change){final.id, final.field, CHANGE_UNKNOWN, 0});
}

/* What never varied needs no extent: the batch itself has its value. */
static void put_extent(struct batch *b, enum extent_kind kind, uint32_t id, const struct spread *s,
                       bool even_if_constant)
{
    if (s->count > 0 && (s->min != s->max || even_if_constant))
        VEC_PUSH(b->extents, (struct extent){kind, id, s->count, (int64_t)s->min, (int64_t)s->max,
                                             (int64_t)(s->sum / s->count)});
}

static int by_process_id(const void *a, const void *b)
{
    return COMPARE((*(struct process_summary *const *)a)->id,
                   (*(struct process_summary *const *)b)->id);
}

static int by_kind_and_id(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;

    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->id, b->id);
}

static void put_processes(struct summary *sum)
{
    VEC(struct process_summary *) sorted = {0};
    struct batch *b = &sum->result;
    struct process_summary *p;

    for (size_t at = 0; (p = map_next(&sum->processes, &at));)
        VEC_PUSH(sorted, p);
    VEC_SORT(sorted, by_process_id);
    VEC_EACH(each, sorted) {
        p = *each;
        for (int field = 0; field < PF_COUNT; field++)
            if (p->changed & FIELD_BIT(field))
                put_net_change(&b->process_changes,
                               (struct change){p->id, (uint8_t)field, 0, p->values[field]},
                               p->added[field], p->was_set & FIELD_BIT(field),
                               p->known & FIELD_BIT(field));
        if (p->ended)
            VEC_PUSH(b->endings, (struct ending){p->id, p->superseded, b->time_us - p->ended_us});
    }
    VEC_FREE(sorted);
}

static void put_groups(struct summary *sum, const struct state *s)
{
    for (size_t kind = 0; kind < COUNT_OF(group_kinds); kind++) {
        const struct group_summary *group;

        for (size_t at = 0; (group = map_next(&sum->groups[kind], &at));) {
            const struct process *p = state_process(s, group->version_id);
            bool gone = !p || p->ended;

            put_extent(&sum->result, group_kinds[kind].cpu, group->version_id, &group->cpu,
                       group->cpu.max > 0);
            put_extent(&sum->result, group_kinds[kind].rss, group->version_id, &group->rss, gone);
        }
    }
}

const struct batch *summary_finish(struct summary *sum, const struct state *s)
{
    struct batch *b = &sum->result;

    b->kind = BATCH_SUMMARY;
    b->time_us = s->time_us;
    for (uint32_t id = 0; id < sum->series.count; id++) {
        const struct series_summary *change = &sum->series.items[id];
        const struct series *now = &s->series.items[id];

        if (change->was_set || change->added != 0)
            put_net_change(&b->series_changes, (struct change){id, 0, 0, now->value}, change->added,
                           change->was_set, now->known);
        put_extent(b, EXTENT_SERIES, id, &change->spread, false);
    }
    put_processes(sum);
    put_groups(sum, s);
    VEC_SORT(b->extents, by_kind_and_id);
    return b;
}

void summary_free(struct summary *sum)
{
    batch_free(&sum->result);
    VEC_FREE(sum->series);
    map_free(&sum->processes, free);
    for (size_t kind = 0; kind < COUNT_OF(sum->groups); kind++)
        map_free(&sum->groups[kind], free);
    tally_free(&sum->tally);
    *sum = (struct summary){0};
}
