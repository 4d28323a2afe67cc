/* multiply FROM TO NODES SECONDS: makes a recording of many nodes from a real one of a single node.
 *
 * Each node gets the original's batches, and then all but its first seconds again and again. On
 * those later rounds the changes of processes that are no longer there are left out. */
#include <stdio.h>

#include "base/clock.h"
#include "store/scan.h"
#include "store/writer.h"

#define SETTLED_US (5 * SECOND)

/* Keeps what fits the state. Gauges are set, so that they do not drift from round to round. */
static void adapt(const struct moment *m, const struct state *s, struct batch *b)
{
    VEC_EACH(change, m->batch->series_changes) {
        const struct series *series = &m->state->series.items[change->id];
        const struct series *own = &s->series.items[change->id];
        struct change adapted = *change;

        if (change->op == CHANGE_ADD && series->spec.kind == SERIES_GAUGE)
            adapted.value = series->value - own->value;
        VEC_PUSH(b->series_changes, adapted);
    }
    VEC_EACH(change, m->batch->process_changes) {
        const struct process *own = state_process(s, change->id);
        struct change adapted = *change;

        if (!own || own->ended)
            continue;
        if (change->op == CHANGE_ADD && !(FIELD_BIT(change->field) & PROCESS_COUNTERS))
            adapted.value = state_process(m->state, change->id)->values[change->field] -
                            own->values[change->field];
        VEC_PUSH(b->process_changes, adapted);
    }
}

static bool add_round(struct recording *from, struct stream *stream, int64_t until_us,
                      struct err *e)
{
    const struct state *s = stream_state(stream);
    bool is_first = s->batches == 0, ok = true;
    struct scan *scan = scan_open(from, &(struct filter){0});
    struct batch b = {0};
    int64_t shift_us = 0;

    for (const struct moment *m; ok && s->time_us < until_us && (m = scan_next(scan));) {
        if (s->batches == 0) {
            state_to_base(m->state, &b);
            ok = stream_add(stream, &b, e);
        } else if (is_first) {
            ok = stream_add(stream, m->batch, e);
        } else if (shift_us) {
            batch_reset(&b, m->batch->kind, m->batch->time_us + shift_us);
            adapt(m, s, &b);
            ok = stream_add(stream, &b, e);
        } else if (m->batch->kind == BATCH_SAMPLE && m->utc_us >= from->start_us + SETTLED_US) {
            shift_us = s->time_us - m->batch->time_us;
        }
    }
    scan_close(scan);
    batch_free(&b);
    return ok && (is_first || shift_us || err_set(e, "%s is too short", from->path));
}

static bool add_node(struct recording *from, struct writer *writer, long number, int64_t length_us,
                     struct err *e)
{
    const struct recorded_node *node = from->nodes.items[0];
    const struct block *first = node->blocks.items[0];
    char name[24];

    snprintf(name, sizeof(name), "n%ld", number);
    struct stream *stream = writer_add_node(writer, name);
    bool ok = true;

    stream_begin_run(stream, (uint64_t)number);
    stream_set_clock_offset(stream, run_utc_us(first->run, first->start_us) - first->start_us);
    VEC_EACH(fact, node->facts)
        stream_note(stream, (struct note){
                                .kind = NOTE_FACT,
                                .name = fact->name,
                                .text = strcmp(fact->name, FACT_BOOT_ID) == 0 ? name : fact->text});
    while (ok && stream_state(stream)->time_us < first->start_us + length_us)
        ok = add_round(from, stream, first->start_us + length_us, e);
    stream_end(stream);
    return ok && writer_commit(writer, 0, e) == COMMIT_DONE;
}

int main(int argc, char **argv)
{
    struct err e = {"usage: multiply FROM TO NODES SECONDS"};
    struct recording *from = argc == 5 ? recording_open(argv[1], &e) : NULL;
    struct writer *writer = from ? writer_create(argv[2], &(struct file_options){0}, &e) : NULL;
    bool ok = writer != NULL;

    for (long number = 1; ok && number <= strtol(argv[3], NULL, 10); number++)
        ok = add_node(from, writer, number, strtol(argv[4], NULL, 10) * SECOND, &e);
    ok = writer && writer_close(writer, &e) && ok;
    if (!ok)
        fprintf(stderr, "multiply: %s\n", e.text);
    recording_close(from);
    return !ok;
}
