#include "model/editor.h"

#include "base/escape.h"

void editor_begin(struct editor *ed, enum batch_kind kind, int64_t time_us)
{
    time_us = MAX(time_us, ed->state.time_us);
    batch_reset(&ed->batch, kind, time_us);
    state_begin(&ed->state, kind, time_us);
}

static void change_series(struct editor *ed, uint32_t id, enum change_op op, int64_t value)
{
    struct change change = {id, 0, op, value};

    VEC_PUSH(ed->batch.series_changes, change);
    state_change_series(&ed->state, &change);
}

static void forget_unread(struct editor *ed, enum lane lane)
{
    VEC_EACH(series, ed->state.series)
        if (series->spec.lane == lane && series->known &&
            ed->series_read_at.items[series->spec.id] != ed->state.batches)
            change_series(ed, series->spec.id, CHANGE_UNKNOWN, 0);
}

void editor_finish(struct editor *ed)
{
    if (ed->batch.kind == BATCH_SAMPLE) {
        forget_unread(ed, LANE_SLOW);
        return;
    }
    /* Twenty times a second: look at the fast rows alone, not at every series. */
    for (enum metric_id m = 0; ed->batch.kind == BATCH_FAST && m < METRIC_COUNT; m++) {
        const struct series *series =
            metrics[m].lane == LANE_FAST ? state_metric(&ed->state, m) : NULL;

        if (series && ed->series_read_at.items[series->spec.id] != ed->state.batches)
            change_series(ed, series->spec.id, CHANGE_UNKNOWN, 0);
    }
}

void editor_free(struct editor *ed)
{
    state_free(&ed->state);
    batch_free(&ed->batch);
    facts_free(&ed->facts);
    map_free(&ed->series_by_key, free);
    VEC_FREE(ed->series_read_at);
    ed->next_version_id = 0;
}

/* Kernel field names such as "Active(anon)" become "Active_anon", as in node_exporter. */
static void add_name_part(struct buf *name, struct span part)
{
    for (size_t i = 0; i < part.len; i++) {
        char c = part.at[i];
        bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');

        if (c != ')')
            buf_add_byte(name, plain ? c : '_');
    }
}

static uint32_t declare(struct editor *ed, const struct metric *row, const struct span *parts,
                        size_t part_count)
{
    struct buf name = {0}, labels = {0};
    struct span label_names = span_of(row->label_names), label;
    const char *hole = strstr(row->name, "%s");

    if (hole && part_count > 0) {
        buf_add(&name, row->name, (size_t)(hole - row->name));
        add_name_part(&name, parts[0]);
    }
    buf_add_text(&name, hole ? hole + 2 : row->name);
    buf_add_byte(&labels, '{');
    for (size_t i = 0; i < part_count && span_word(&label_names, &label); i++) {
        buf_printf(&labels, "%s\"%.*s\":", i ? "," : "", SPAN_ARG(label));
        escape_for_json(&labels, parts[i]);
    }
    buf_add_byte(&labels, '}');
    struct series_spec spec = {
        .id = (uint32_t)ed->state.series.count,
        .kind = row->kind,
        .lane = row->lane,
        .multiplier = row->multiplier,
        .divisor = row->divisor,
        .name = buf_take(&name),
        .labels = buf_take(&labels),
        .unit = mem_text(row->unit),
    };

    VEC_PUSH(ed->batch.specs, spec);
    VEC_PUSH(ed->series_read_at, 0);
    state_add_series(&ed->state, &spec);
    return spec.id;
}

void edit_labelled(struct editor *ed, enum metric_id metric, const struct span *labels,
                   size_t label_count, int64_t value)
{
    uint64_t key = metric;

    for (size_t i = 0; i < label_count; i++)
        key = hash_span(labels[i], key);
    uint32_t *id = map_get(&ed->series_by_key, key);

    if (!id && ed->state.series.count >= SERIES_LIMIT) {
        facts_set(&ed->facts, FACT_BLIND_PREFIX "series",
                  "the node reached the limit of %d series, so newer devices are not recorded",
                  SERIES_LIMIT);
        return;
    }
    if (!id) {
        id = map_obtain(&ed->series_by_key, key, sizeof(*id));
        *id = declare(ed, &metrics[metric], labels, label_count);
    }
    const struct series *series = &ed->state.series.items[*id];
    int64_t step = wrapping_sub(value, series->value);

    ed->series_read_at.items[*id] = ed->state.batches;
    if (!series->known || (series->spec.kind == SERIES_COUNTER && step < 0))
        change_series(ed, *id, CHANGE_SET, value);
    else if (step != 0)
        change_series(ed, *id, CHANGE_ADD, step);
}

void edit_metric(struct editor *ed, enum metric_id metric, int64_t value)
{
    edit_labelled(ed, metric, NULL, 0, value);
}

void edit_metric_of(struct editor *ed, enum metric_id metric, struct span part, int64_t value)
{
    edit_labelled(ed, metric, &part, 1, value);
}

static void change_process(struct editor *ed, struct process *p, enum process_field field,
                           enum change_op op, int64_t value)
{
    struct change change = {p->version->id, field, op, value};

    VEC_PUSH(ed->batch.process_changes, change);
    state_change_process(&ed->state, p, &change);
}

static void end_version(struct editor *ed, struct process *p, bool superseded, int64_t time_us)
{
    struct ending ending = {p->version->id, superseded, MAX(ed->batch.time_us - time_us, 0)};

    VEC_PUSH(ed->batch.endings, ending);
    state_end_process(&ed->state, p, &ending);
}

struct process *edit_identity(struct editor *ed, struct process *current,
                              const struct identity *identity)
{
    if (current && version_matches(current->version, identity))
        return current;
    struct version *version = version_new(ed->next_version_id++, identity);
    struct process *next = state_add_process(&ed->state, version);

    VEC_PUSH(ed->batch.versions, version);
    if (!current)
        return next;
    for (int field = 0; field < PF_COUNT; field++)
        if (process_knows(current, field))
            change_process(ed, next, field, CHANGE_SET, current->values[field]);
    end_version(ed, current, true, ed->batch.time_us);
    return next;
}

void edit_field(struct editor *ed, struct process *p, enum process_field field, int64_t value,
                bool born_in_view)
{
    bool counter = (PROCESS_COUNTERS & FIELD_BIT(field)) != 0;
    int64_t step = wrapping_sub(value, p->values[field]);

    if (!process_knows(p, field))
        change_process(ed, p, field, born_in_view ? CHANGE_ADD : CHANGE_SET, value);
    else if (counter ? step > 0 : step != 0) /* a process's counters never reset: a dip is noise */
        change_process(ed, p, field, CHANGE_ADD, step);
}

void edit_field_unknown(struct editor *ed, struct process *p, enum process_field field)
{
    if (process_knows(p, field))
        change_process(ed, p, field, CHANGE_UNKNOWN, 0);
}

void edit_exit(struct editor *ed, struct process *p, int64_t time_us)
{
    end_version(ed, p, false, time_us);
}
