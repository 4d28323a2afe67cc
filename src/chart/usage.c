#include "chart/usage.h"

#include <pthread.h>

#include "chart/traces.h"
#include "store/parallel.h"

enum { CPU, MEMORY, QUANTITIES };
/* As many as there are colours that can be told apart. */
enum { MOST_NAMED = 8, MOST_KEPT = 2000 };

static const struct {
    int track;
    double factor;
    const char *id, *title, *unit;
} quantities[QUANTITIES] = {{USE_CPU_US, 1e-6, "cpu", "CPU", "cores"},
                            {TRACK_MEMORY, 1, "memory", "Memory", UNIT_BYTES}};

struct group {
    struct line lines[QUANTITIES];
    double sums[QUANTITIES];
};

struct usage {
    struct recording *recording;
    struct tracing how;
    enum usage_by by;
    node_list nodes;
    pthread_mutex_t lock; /* for what follows */
    struct map groups;
    struct line covered;
};

static const char *name_of(enum usage_by by, const struct recorded_node *node,
                           const struct version *v)
{
    const char *user = by == BY_USER ? node_user_name(node, v->uid) : NULL;

    if (by == BY_USER)
        return user ? user : "(unknown)";
    return by == BY_VM ? version_guest_name(v) : version_text(v, PT_COMMAND);
}

static uint64_t group_of(void *context, const struct moment *m, const struct version *v)
{
    const struct usage *u = context;
    const char *name = name_of(u->by, m->node, v);

    return *name || u->by != BY_VM ? hash_text(name, 0) : 0;
}

static struct group *group_named(struct usage *u, const char *name)
{
    if (u->groups.count >= MOST_KEPT && !map_get(&u->groups, hash_text(name, 0)))
        name = OTHERS;
    struct group *group = map_obtain(&u->groups, hash_text(name, 0), sizeof(*group));

    for (int q = 0; q < QUANTITIES && !group->lines[q].name; q++) {
        group->lines[q].name = mem_text(name);
        group->lines[q].points = mem_zeroed(u->how.grid->count, sizeof(struct point));
    }
    return group;
}

static void add_node(void *context, size_t item, size_t worker)
{
    struct usage *u = context;
    const struct recorded_node *node = u->nodes.items[item];
    struct traces traces = traces_of(u->recording, node, &u->how);

    (void)worker;
    pthread_mutex_lock(&u->lock);
    line_cover(&u->covered, &traces, u->how.grid);
    VEC_EACH(trace, traces.all) {
        struct group *group = group_named(u, name_of(u->by, node, (*trace)->version));

        for (int q = 0; q < QUANTITIES; q++) {
            const track *t = &(*trace)->tracks[quantities[q].track];

            line_add_track(&group->lines[q], t, quantities[q].factor, &traces, u->how.grid);
            group->sums[q] += track_sum(t);
        }
    }
    pthread_mutex_unlock(&u->lock);
    traces_free(&traces);
}

struct ranked {
    double sum;
    const struct line *line;
};

static int largest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    return FIRST_ORDER(COMPARE(b->sum, a->sum), strcmp(a->line->name, b->line->name));
}

static void fill_chart(struct chart *chart, const struct usage *u, int q)
{
    const struct grid *grid = u->how.grid;
    VEC(struct ranked) ranks = {0};

    MAP_EACH(struct group, group, u->groups)
        if (group->sums[q] > 0)
            VEC_PUSH(ranks, (struct ranked){group->sums[q], &group->lines[q]});
    VEC_SORT(ranks, largest_first);
    VEC_EACH(rank, ranks) {
        if (chart->lines.count <= MOST_NAMED) {
            VEC_PUSH(chart->lines,
                     line_new(chart->lines.count < MOST_NAMED ? rank->line->name : OTHERS, grid));
            memcpy(VEC_LAST(chart->lines).points, u->covered.points,
                   grid->count * sizeof(struct point));
        }
        for (size_t i = 0; i < grid->count; i++) {
            struct point *p = &VEC_LAST(chart->lines).points[i];

            p->min = p->max = p->mean += rank->line->points[i].mean;
        }
    }
    VEC_FREE(ranks);
}

static void group_free(void *value)
{
    struct group *group = value;

    for (int q = 0; q < QUANTITIES; q++)
        line_free(&group->lines[q]);
    free(group);
}

void usage_add(struct sheet *sheet, struct recording *r, const struct filter *filter,
               enum usage_by by)
{
    static const char *const ids[] = {"user", "command", "vm"};
    static const char *const words[] = {"user", "command", "virtual machine"};
    struct usage u = {
        r,
        {&sheet->grid, *filter, TRACK_BIT(USE_CPU_US) | TRACK_BIT(TRACK_MEMORY), group_of, &u},
        by,
        nodes_wanted(r, filter),
        PTHREAD_MUTEX_INITIALIZER,
        .covered = line_new("", &sheet->grid)};

    in_parallel(r, u.nodes.count, add_node, &u);
    for (int q = 0; q < QUANTITIES; q++) {
        char *id = mem_format("%s_%s", ids[by], quantities[q].id);
        char *title = mem_format("%s by %s", quantities[q].title, words[by]);
        struct chart *chart = sheet_add_chart(sheet, id, title, quantities[q].unit, STYLE_STACKED);

        chart->section = by == BY_VM ? "Containers and VMs" : "";
        fill_chart(chart, &u, q);
        free(id);
        free(title);
    }
    sheet_drop_empty(sheet);
    map_free(&u.groups, group_free);
    line_free(&u.covered);
    VEC_FREE(u.nodes);
}
