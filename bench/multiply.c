/* multiply FROM TO NODES SECONDS [varied]: makes a recording of many nodes from a real one of one.
 *
 * Each node gets the original's batches, and then all but its first seconds again and again. On
 * those later rounds the changes of processes that are no longer there are left out.
 *
 * If varied, each round of each node begins at another place and has its CPU times scaled by 0.8 to
 * 1.2, and by 4 on the node in the middle. Past 100 nodes, the blocks of those are stored again
 * under new names, which is far quicker and no cheaper to read. */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "store/scan.h"
#include "store/writer.h"

#define SETTLED_US (5 * SECOND)

enum { MOST_REPLAYED = 100, ODD_FACTOR = 4, COPIES_IN_A_COMMIT = 25 };

struct variation {
    double cpu_factor;
    int64_t skipped_us;
};

static bool is_cpu_time(const struct series_spec *spec)
{
    return strstr(spec->name, "cpu_used_seconds") ||
           (strcmp(spec->name, metrics[M_CPU].name) == 0 && !strstr(spec->labels, "idle"));
}

/* Keeps what fits the state. Gauges are set, so that they do not drift from round to round. */
static void adapt(const struct moment *m, const struct state *s, double cpu_factor, struct batch *b)
{
    VEC_EACH(change, m->batch->series_changes) {
        const struct series *series = &m->state->series.items[change->id];
        const struct series *own = &s->series.items[change->id];
        struct change adapted = *change;

        if (change->op == CHANGE_ADD && series->spec.kind == SERIES_GAUGE)
            adapted.value = series->value - own->value;
        else if (change->op == CHANGE_ADD && cpu_factor != 1 && is_cpu_time(&series->spec))
            adapted.value = llround((double)change->value * cpu_factor);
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
        else if (change->op == CHANGE_ADD && change->field == PF_CPU_US)
            adapted.value = llround((double)change->value * cpu_factor);
        VEC_PUSH(b->process_changes, adapted);
    }
}

static bool add_round(struct recording *from, struct stream *stream, int64_t until_us,
                      struct variation variation, struct err *e)
{
    const struct state *s = stream_state(stream);
    bool is_first = s->batches == 0, ok = true;
    struct scan *scan = scan_open(from, &(struct filter){0});
    struct batch b = {0};
    int64_t shift_us = 0, began_us = s->time_us;

    for (const struct moment *m; ok && s->time_us < until_us && (m = scan_next(scan));) {
        if (s->batches == 0) {
            state_to_base(m->state, &b);
            ok = stream_add(stream, &b, e);
        } else if (is_first) {
            ok = stream_add(stream, m->batch, e);
        } else if (shift_us) {
            batch_reset(&b, m->batch->kind, m->batch->time_us + shift_us);
            adapt(m, s, variation.cpu_factor, &b);
            ok = stream_add(stream, &b, e);
        } else if (m->batch->kind == BATCH_SAMPLE &&
                   m->utc_us >= from->start_us + SETTLED_US + variation.skipped_us) {
            shift_us = s->time_us - m->batch->time_us;
        }
    }
    scan_close(scan);
    batch_free(&b);
    return ok && (s->time_us > began_us || err_set(e, "%s is too short", from->path));
}

struct order {
    long nodes;
    int64_t length_us;
    bool is_varied;
};

static struct variation variation_for(const struct recording *from, const struct order *order,
                                      long number, int64_t time_us)
{
    uint64_t lot = hash_number((uint64_t)time_us, (uint64_t)number);
    bool is_odd = number == MIN(order->nodes, MOST_REPLAYED) / 2;

    if (!order->is_varied)
        return (struct variation){1, 0};
    return (struct variation){is_odd ? ODD_FACTOR : 0.8 + (double)(lot % 401) / 1000,
                              (int64_t)(lot >> 32) %
                                  MAX((from->end_us - from->start_us - SETTLED_US) / 3, 1)};
}

static bool add_node(struct recording *from, struct writer *writer, long number,
                     const struct order *order, struct err *e)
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
    for (int64_t now_us, until_us = first->start_us + order->length_us;
         ok && (now_us = stream_state(stream)->time_us) < until_us;)
        ok = add_round(from, stream, until_us, variation_for(from, order, number, now_us), e);
    stream_end(stream);
    return ok && writer_commit(writer, 0, e) == COMMIT_DONE;
}

/* The file borrows `name` until its next commit. */
static void copy_node(struct recording *made, struct file *file, const char *name, long number)
{
    /* Never the odd one. */
    const struct recorded_node *node =
        made->nodes.items[MOST_REPLAYED / 2 + number % (MOST_REPLAYED / 2)];

    VEC_EACH(fact, node->facts)
        file_add_note(file,
                      &(struct note){NOTE_FACT, name, fact->name,
                                     strcmp(fact->name, FACT_BOOT_ID) == 0 ? name : fact->text,
                                     .run = number});
    VEC_EACH(block, node->blocks) {
        struct chunk chunks[] = {(*block)->base, (*block)->outline, (*block)->summary,
                                 (*block)->detail};

        for (struct chunk *chunk = chunks; chunk < chunks + COUNT_OF(chunks); chunk++) {
            struct buf data = {0};

            if (!chunk->id || recording_fetch(made, chunk, &data) != FETCH_DONE)
                continue;
            chunk->node = name;
            chunk->run = number;
            chunk->block += number << 24;
            file_add_chunk(file, chunk, &data);
        }
    }
}

static void note_about(struct writer *writer, const char *name, int64_t value)
{
    file_add_note(writer_file(writer),
                  &(struct note){.kind = NOTE_ABOUT, .name = name, .value = value});
}

static bool add_nodes(struct recording *from, struct writer *writer, const char *path,
                      const struct order *order, struct err *e)
{
    long replayed = order->is_varied ? MIN(order->nodes, MOST_REPLAYED) : order->nodes, number = 1;
    bool ok = true;

    note_about(writer, ABOUT_INTERVAL, from->interval_us);
    note_about(writer, ABOUT_FAST, from->fast_us);
    for (; ok && number <= replayed; number++)
        ok = add_node(from, writer, number, order, e);
    struct recording *made = ok ? recording_open(path, e) : NULL;
    char names[COPIES_IN_A_COMMIT][24];

    for (ok = made != NULL; ok && number <= order->nodes; number++) {
        char *name = names[number % COPIES_IN_A_COMMIT];

        snprintf(name, sizeof(*names), "n%ld", number);
        copy_node(made, writer_file(writer), name, number);
        if (number % COPIES_IN_A_COMMIT == 0 || number == order->nodes)
            ok = writer_commit(writer, 0, e) == COMMIT_DONE;
    }
    if (ok)
        note_about(writer, ABOUT_ENDED, made->end_us);
    recording_close(made);
    return ok;
}

int main(int argc, char **argv)
{
    struct err e = {"usage: multiply FROM TO NODES SECONDS [varied]"};
    struct recording *from = argc == 5 || argc == 6 ? recording_open(argv[1], &e) : NULL;
    struct writer *writer = from ? writer_create(argv[2], &(struct file_options){0}, &e) : NULL;
    bool ok = writer && add_nodes(from, writer, argv[2],
                                  &(struct order){strtol(argv[3], NULL, 10),
                                                  strtol(argv[4], NULL, 10) * SECOND, argc == 6},
                                  &e);

    ok = writer && writer_close(writer, &e) && ok;
    if (!ok)
        fprintf(stderr, "multiply: %s\n", e.text);
    recording_close(from);
    return !ok;
}
