/* SQLite's virtual-table interface, once for all tables. */
#include "query/table.h"

#include <math.h>

#include "base/clock.h"

/* A plan has one letter for each condition that is pushed down. SQLite still checks every
 * condition itself, so pushing down only has to be generous, never exact. */
enum {
    PLAN_KEY = 'k',
    PLAN_NODE = 'n',
    PLAN_FROM = '>',
    PLAN_TO = '<',
    PLAN_AT = '=',
    PLAN_METRIC = 'm',
    PLAN_METRIC_LIKE = 'l',
    PLAN_METRIC_GLOB = 'g',
    MOST_PLAN_STEPS = 15
};

struct binding {
    const struct table *table;
    const struct table_request *everything;
};

struct virtual_table {
    sqlite3_vtab base;
    struct binding binding;
};

struct virtual_cursor {
    sqlite3_vtab_cursor base;
    const struct table *table;
    struct table_request request;
    char *node, *metric;
    void *cursor;
    bool at_end;
};

static int connect_table(sqlite3 *db, void *data, int argc, const char *const *argv,
                         sqlite3_vtab **out, char **error)
{
    const struct binding *binding = data;
    char *sql = mem_format("CREATE TABLE x(%s)", binding->table->columns);
    int code = sqlite3_declare_vtab(db, sql);

    (void)argc, (void)argv, (void)error;
    free(sql);
    if (code == SQLITE_OK) {
        struct virtual_table *table = NEW(struct virtual_table);

        table->binding = *binding;
        *out = &table->base;
    }
    return code;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static char plan_step(const struct table *table, int column, int op)
{
    bool equal = op == SQLITE_INDEX_CONSTRAINT_EQ;

    if (column < 0)
        return 0;
    if (column == 0 && table->keyed && equal)
        return PLAN_KEY;
    if (column == table->node_column && equal)
        return PLAN_NODE;
    if (column == table->metric_column && equal)
        return PLAN_METRIC;
    if (column == table->metric_column && op == SQLITE_INDEX_CONSTRAINT_LIKE)
        return PLAN_METRIC_LIKE;
    if (column == table->metric_column && op == SQLITE_INDEX_CONSTRAINT_GLOB)
        return PLAN_METRIC_GLOB;
    if (column != table->time_column)
        return 0;
    if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE)
        return PLAN_FROM;
    if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE)
        return PLAN_TO;
    return equal ? PLAN_AT : 0;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct table *table = ((struct virtual_table *)base)->binding.table;
    char plan[MOST_PLAN_STEPS + 1] = "";
    int steps = 0;
    double rows = table->rows;

    for (int i = 0; i < info->nConstraint && steps < MOST_PLAN_STEPS; i++) {
        const struct sqlite3_index_constraint *c = &info->aConstraint[i];
        char step = plan_step(table, c->iColumn, c->op);

        if (!step || !c->usable || sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        plan[steps++] = step;
        info->aConstraintUsage[i].argvIndex = steps;
        rows /= step == PLAN_FROM || step == PLAN_TO ? 2 : 20;
        rows = step == PLAN_KEY ? 1 : rows;
    }
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = 1;
    info->estimatedRows = (sqlite3_int64)rows + 1;
    info->estimatedCost = rows + 1;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    struct virtual_cursor *c = NEW(struct virtual_cursor);

    c->table = ((struct virtual_table *)base)->binding.table;
    *out = &c->base;
    return SQLITE_OK;
}

static void reset_cursor(struct virtual_cursor *c)
{
    if (c->cursor)
        c->table->close(c->cursor);
    c->cursor = NULL;
    mem_replace_text(&c->node, NULL);
    mem_replace_text(&c->metric, NULL);
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    reset_cursor((struct virtual_cursor *)base);
    free(base);
    return SQLITE_OK;
}

static void narrow_time(struct filter *filter, char step, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    double seconds = sqlite3_value_double(value);

    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return;
    int64_t us = (int64_t)CLAMP(seconds * 1e6, 2, (double)TIME_LIMIT_US);

    if (step != PLAN_TO)
        filter->from_us = MAX(filter->from_us, us - 1);
    if (step != PLAN_FROM)
        filter->to_us = filter->to_us ? MIN(filter->to_us, us + 1) : us + 1;
}

static void narrow(struct virtual_cursor *c, char step, sqlite3_value *value)
{
    if (step == PLAN_FROM || step == PLAN_TO || step == PLAN_AT) {
        narrow_time(&c->request.filter, step, value);
        return;
    }
    if (step == PLAN_KEY) {
        c->request.has_key = sqlite3_value_type(value) == SQLITE_INTEGER;
        c->request.key = sqlite3_value_int64(value);
    }
    if (step == PLAN_KEY || sqlite3_value_type(value) != SQLITE_TEXT)
        return;
    mem_replace_text(step == PLAN_NODE ? &c->node : &c->metric,
                     (const char *)sqlite3_value_text(value));
    c->request.filter.only_node = c->node;
    c->request.metric = c->metric;
    if (step == PLAN_METRIC)
        c->request.metric_match = SQLITE_INDEX_CONSTRAINT_EQ;
    else if (step != PLAN_NODE)
        c->request.metric_match =
            step == PLAN_METRIC_LIKE ? SQLITE_INDEX_CONSTRAINT_LIKE : SQLITE_INDEX_CONSTRAINT_GLOB;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct virtual_cursor *c = (struct virtual_cursor *)base;

    c->at_end = !c->table->next(c->cursor);
    return SQLITE_OK;
}

static int start_rows(sqlite3_vtab_cursor *base, int number, const char *plan, int argc,
                      sqlite3_value **argv)
{
    struct virtual_cursor *c = (struct virtual_cursor *)base;

    (void)number;
    reset_cursor(c);
    c->request = *((struct virtual_table *)base->pVtab)->binding.everything;
    for (int i = 0; i < argc; i++)
        narrow(c, plan[i], argv[i]);
    c->cursor = c->table->open(&c->request);
    return next_row(base);
}

static int at_end(sqlite3_vtab_cursor *base)
{
    return ((struct virtual_cursor *)base)->at_end;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *out, int column)
{
    const struct virtual_cursor *c = (struct virtual_cursor *)base;

    c->table->column(c->cursor, column, out);
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct virtual_cursor *c = (struct virtual_cursor *)base;

    *rowid = (sqlite3_int64)c->table->row_id(c->cursor);
    return SQLITE_OK;
}

int table_register(sqlite3 *db, const struct table *table, struct table_request *everything)
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = best_index,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_rows,
        .xNext = next_row,
        .xEof = at_end,
        .xColumn = give_column,
        .xRowid = give_rowid,
    };
    struct binding *binding = NEW(struct binding);

    *binding = (struct binding){table, everything};
    return sqlite3_create_module_v2(db, table->name, &module, binding, free);
}

void result_text(sqlite3_context *out, const char *text)
{
    if (text && *text)
        sqlite3_result_text(out, text, -1, SQLITE_TRANSIENT);
}

void result_real(sqlite3_context *out, double value)
{
    if (!isnan(value))
        sqlite3_result_double(out, value);
}

void result_whole(sqlite3_context *out, double value)
{
    if (fabs(value) < 9e18 && value == floor(value))
        sqlite3_result_int64(out, (int64_t)value);
    else
        result_real(out, value);
}

void result_time(sqlite3_context *out, int64_t utc_us)
{
    sqlite3_result_double(out, seconds_of(utc_us));
}
