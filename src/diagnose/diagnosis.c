#include "diagnose/diagnosis.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "diagnose/blind_spots.h"
#include "diagnose/conclusion.h"
#include "diagnose/straggler.h"

enum { MOST_WORKERS = 16 };

/* Nodes are replayed side by side. Each is one worker's alone until all are done. */
struct replay {
    const struct filter *filter;
    exam_list exams;
    atomic_size_t next;
};

/* Its recordings are shallow copies, so that each worker has a list of damage of its own. */
struct worker {
    struct replay *replay;
    struct recording recording, baseline;
    pthread_t thread;
    bool started;
};

static void feed(struct exam *x, struct recording *r, struct filter filter)
{
    filter.only_node = x->node->name;
    filter.carries_state = true;
    filter.unread_fields = FIELD_BIT(PF_USER_MS) | FIELD_BIT(PF_VIRTUAL_KIB);
    filter.unkept_fields = PROCESS_COUNTERS; /* the detectors take those from the batches */
    struct scan *scan = scan_open(r, &filter);

    for (const struct moment *m; (m = scan_next(scan));)
        exam_feed(x, m);
    scan_close(scan);
    exam_end(x);
}

/* The node of the same name, or else the first that has any data. */
static const struct recorded_node *counterpart(const struct recording *baseline, const char *name)
{
    const struct recorded_node *found = NULL;

    VEC_EACH(node, baseline->nodes)
        if ((*node)->blocks.count > 0 && (!found || strcmp((*node)->name, name) == 0))
            found = *node;
    return found;
}

static void learn_from(struct recording *baseline, struct exam *x)
{
    const struct recorded_node *node = counterpart(baseline, x->node->name);

    if (!node)
        return;
    struct exam *past = exam_new(node, x->thresholds, &(struct subject){0});

    past->only_learning = true;
    feed(past, baseline, (struct filter){0});
    signals_keep_normals(&past->signals);
    x->signals = past->signals;
    past->signals = (struct signals){0};
    exam_free(past);
}

static void *work(void *context)
{
    struct worker *w = context;

    for (size_t i; (i = w->replay->next++) < w->replay->exams.count;) {
        learn_from(&w->baseline, w->replay->exams.items[i]);
        feed(w->replay->exams.items[i], &w->recording, *w->replay->filter);
    }
    return NULL;
}

static void take_damage(struct recording *r, struct recording *copy)
{
    VEC_EACH(text, copy->damage)
        recording_note_damage(r, "%s", *text);
    text_list_free(&copy->damage);
}

static void replay_all(struct replay *replay, struct recording *r, struct recording *baseline)
{
    struct worker workers[MOST_WORKERS];
    cpu_set_t cpus;
    size_t count = sqlite3_db_mutex(r->db) && sched_getaffinity(0, sizeof(cpus), &cpus) == 0
                       ? (size_t)CPU_COUNT(&cpus)
                       : 1;

    count = CLAMP(MIN(count, replay->exams.count), 1, MOST_WORKERS);
    for (size_t i = count; i-- > 0;) {
        struct worker *w = &workers[i];

        *w = (struct worker){.replay = replay, .recording = *r, .baseline = *baseline};
        w->recording.damage = w->baseline.damage = (text_list){0};
        w->started = i > 0 && pthread_create(&w->thread, NULL, work, w) == 0;
    }
    work(&workers[0]);
    for (size_t i = 0; i < count; i++) {
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
        take_damage(r, &workers[i].recording);
        take_damage(baseline, &workers[i].baseline);
    }
}

struct diagnosis diagnose(struct recording *r, const struct filter *filter,
                          const struct thresholds *thresholds, struct recording *baseline)
{
    const struct subject subject = {r->command_pid, r->supervisor_pid, r->start_us, r->interval_us,
                                    filter->to_us,  filter->user,      false};
    struct replay replay = {.filter = filter};

    VEC_EACH(node, r->nodes)
        if (filter_wants_node(filter, *node))
            VEC_PUSH(replay.exams, exam_new(*node, thresholds, &subject));
    replay_all(&replay, r, baseline ? baseline : &(struct recording){0});
    struct diagnosis d = conclude(&replay.exams, r);

    d.blind_spots = list_blind_spots(r, filter);
    if (has_spinning_ranks(&replay.exams))
        text_list_add(&d.blind_spots, "ranks that wait may spin, so one that only has more to "
                                      "compute than the others is not seen");
    VEC_EACH(x, replay.exams)
        exam_free(*x);
    VEC_FREE(replay.exams);
    return d;
}
