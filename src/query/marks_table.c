/* marks: a row for the start of each phase. */
#include "query/table.h"

enum { NODE, TIME, TEXT };

struct mark_cursor {
    const struct table_request *request;
    size_t next;
    const struct mark *mark;
};

static void *open_marks(struct table_request *request)
{
    struct mark_cursor *c = NEW(struct mark_cursor);

    c->request = request;
    return c;
}

static bool next_mark(void *cursor)
{
    struct mark_cursor *c = cursor;
    const struct filter *filter = &c->request->filter;

    while (c->next < c->request->recording->marks.count) {
        c->mark = &c->request->recording->marks.items[c->next++];
        if (filter_overlaps(filter, c->mark->utc_us, c->mark->utc_us) &&
            (!c->mark->node || filter_wants_node(filter, c->mark->node)))
            return true;
    }
    return false;
}

static void mark_column(void *cursor, int column, sqlite3_context *out)
{
    const struct mark *mark = ((const struct mark_cursor *)cursor)->mark;

    if (column == TIME)
        result_time(out, mark->utc_us);
    else if (column == TEXT)
        result_text(out, mark->text);
    else if (mark->node)
        result_text(out, mark->node->name);
}

static uint64_t mark_id(const void *cursor)
{
    return ((const struct mark_cursor *)cursor)->next;
}

const struct table marks_table = {
    .name = "marks",
    .columns = "node TEXT, time REAL, text TEXT",
    .node_column = -1,
    .time_column = -1,
    .metric_column = -1,
    .rows = 20,
    .open = open_marks,
    .next = next_mark,
    .column = mark_column,
    .row_id = mark_id,
    .close = free,
};
