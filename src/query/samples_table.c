/* samples: a row for each series at each sample of its lane, changed or not. */
#include "query/table.h"

enum { NODE, TIME, METRIC, LABELS, VALUE };

struct sample_cursor {
    struct table_request *request;
    struct scan *scan;
    const struct moment *moment;
    VEC(uint32_t) wanted[2]; /* series ids, by lane */
    const struct series *series;
    size_t series_seen, next;
};

static bool wants_series(void *context, const struct series_spec *spec)
{
    const struct table_request *request = context;

    if (!request->metric)
        return true;
    if (request->metric_match == SQLITE_INDEX_CONSTRAINT_LIKE)
        return sqlite3_strlike(request->metric, spec->name, 0) == 0;
    if (request->metric_match == SQLITE_INDEX_CONSTRAINT_GLOB)
        return sqlite3_strglob(request->metric, spec->name) == 0;
    return strcmp(request->metric, spec->name) == 0;
}

static void *open_samples(struct table_request *request)
{
    struct sample_cursor *c = NEW(struct sample_cursor);

    request->filter.without_processes = true;
    request->filter.wants_series = wants_series;
    request->filter.context = request;
    c->request = request;
    c->scan = scan_open(request->recording, &request->filter);
    return c;
}

static void list_wanted(struct sample_cursor *c)
{
    const struct moment *m = c->moment;

    if (!m->after_break && !m->fresh_sample && m->batch->specs.count == 0 &&
        c->series_seen == m->state->series.count)
        return;
    c->series_seen = m->state->series.count;
    c->wanted[LANE_SLOW].count = c->wanted[LANE_FAST].count = 0;
    VEC_EACH(series, m->state->series)
        if (series->spec.name && wants_series(c->request, &series->spec))
            VEC_PUSH(c->wanted[series->spec.lane], series->spec.id);
}

static bool next_in_moment(struct sample_cursor *c)
{
    enum batch_kind kind = c->moment->batch->kind;
    size_t slow = batch_is_sample(c->moment->batch) ? c->wanted[LANE_SLOW].count : 0;
    size_t fast = kind == BATCH_FAST || kind == BATCH_SUMMARY ? c->wanted[LANE_FAST].count : 0;

    while (c->next < slow + fast) {
        size_t at = c->next++;
        uint32_t id =
            at < slow ? c->wanted[LANE_SLOW].items[at] : c->wanted[LANE_FAST].items[at - slow];

        c->series = &c->moment->state->series.items[id];
        if (c->series->known)
            return true;
    }
    return false;
}

static bool next_sample(void *cursor)
{
    struct sample_cursor *c = cursor;

    while (!c->moment || !next_in_moment(c)) {
        c->moment = scan_next(c->scan);
        c->next = 0;
        if (!c->moment)
            return false;
        list_wanted(c);
    }
    return true;
}

static void sample_column(void *cursor, int column, sqlite3_context *out)
{
    const struct sample_cursor *c = cursor;
    const struct series_spec *spec = &c->series->spec;

    if (column == NODE)
        result_text(out, c->moment->node->name);
    else if (column == TIME)
        result_time(out, c->moment->utc_us);
    else if (column == VALUE)
        result_real(out, series_scaled(spec, c->series->value));
    else
        result_text(out, column == METRIC ? spec->name : spec->labels);
}

static uint64_t sample_id(const void *cursor)
{
    const struct sample_cursor *c = cursor;

    return hash_number(c->series->spec.id, moment_id(c->moment));
}

static void close_samples(void *cursor)
{
    struct sample_cursor *c = cursor;

    scan_close(c->scan);
    VEC_FREE(c->wanted[LANE_SLOW]);
    VEC_FREE(c->wanted[LANE_FAST]);
    free(c);
}

const struct table samples_table = {
    .name = "samples",
    .columns = "node TEXT, time REAL, metric TEXT, labels TEXT, value REAL",
    .node_column = NODE,
    .time_column = TIME,
    .metric_column = METRIC,
    .rows = 1e7,
    .open = open_samples,
    .next = next_sample,
    .column = sample_column,
    .row_id = sample_id,
    .close = close_samples,
};
