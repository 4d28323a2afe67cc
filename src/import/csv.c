#include "import/csv.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "import/layout.h"
#include "import/text.h"
#include "model/series.h"

#define SPREADSHEET_YEAR_2000 36526
#define LATEST_UNIX_TIME 1e11

enum { SHOWN_BYTES = 40 };

/* Things of one sort that were left out, and the first of them. */
struct omission {
    size_t count, line;
    struct span example;
};

struct reader {
    const char *path;
    struct csv_options options;
    struct layout layout;
    struct rows rows;
    size_t *numbers; /* by column */
    struct omission odd_rows, odd_cells;
    bool counts_from_zero, may_count_days;
};

static void omit(struct omission *o, size_t line, struct span example)
{
    if (o->count++ == 0)
        *o = (struct omission){1, line, {example.at, MIN(example.len, SHOWN_BYTES)}};
}

static bool is_of_values(const struct reader *r, size_t column)
{
    const struct layout *l = &r->layout;

    return (int)column != l->time && (int)column != l->clock && (int)column != l->node &&
           (int)column != l->metric;
}

static enum cell_result read_time(struct reader *r, size_t row, int64_t *utc_us)
{
    struct span cell =
        r->layout.time == NO_COLUMN ? NO_SPAN : rows_cell(&r->rows, (size_t)r->layout.time);
    char joined[128];
    double number;

    if (!cell.at) {
        number = (double)r->options.start_us + (double)row * (double)r->options.interval_us;
        *utc_us = r->options.start_us +
                  (number < LATEST_UNIX_TIME * SECOND ? (int64_t)row * r->options.interval_us : 0);
        return number < LATEST_UNIX_TIME * SECOND ? CELL_READ : CELL_OTHER;
    }
    if (r->layout.clock != NO_COLUMN) {
        snprintf(joined, sizeof(joined), "%.*s %.*s", SPAN_ARG(cell),
                 SPAN_ARG(rows_cell(&r->rows, (size_t)r->layout.clock)));
        cell = span_of(joined);
    }
    enum cell_result result = read_date(cell, &r->options.order, utc_us);

    if (result != CELL_OTHER ||
        (result = read_number(cell, &r->options.mark, &number)) != CELL_READ)
        return result;
    /* Milliseconds, microseconds and nanoseconds are told by their size. */
    double per_second = number >= 1e17               ? 1e9
                        : number >= 1e14             ? 1e6
                        : number >= LATEST_UNIX_TIME ? 1e3
                                                     : 1;

    if (number < 0 || number / per_second >= LATEST_UNIX_TIME / 2)
        return CELL_OTHER;
    /* A spreadsheet counts days from 1899, and such a number could as well be seconds. */
    r->may_count_days |=
        row == 0 && number > SPREADSHEET_YEAR_2000 && number < 2 * SPREADSHEET_YEAR_2000;
    r->counts_from_zero |= number < EARLIEST_UNIX_TIME;
    *utc_us = llround(number * (1e6 / per_second)) +
              (number < EARLIEST_UNIX_TIME ? r->options.start_us : 0);
    return CELL_READ;
}

static void rewind_rows(struct reader *r)
{
    VEC_FREE(r->rows.cells);
    r->rows = r->layout.first_row;
}

/* Lets the whole file settle how numbers and dates are written, and finds the columns of numbers.
 */
static void survey(struct reader *r)
{
    int64_t utc_us;
    size_t row = 0;
    double number;

    for (rewind_rows(r); rows_next(&r->rows);) {
        if (!r->options.order || row == 0)
            read_time(r, row, &utc_us);
        row++;
        for (size_t i = 0; i < MIN(r->rows.cells.count, r->layout.names.count); i++) {
            enum cell_result result =
                is_of_values(r, i) && (!r->options.mark || r->numbers[i] == 0)
                    ? read_number(r->rows.cells.items[i], &r->options.mark, &number)
                    : CELL_OTHER;

            r->numbers[i] += result == CELL_READ || result == CELL_AMBIGUOUS;
        }
    }
}

static bool is_header_again(const struct reader *r)
{
    size_t same = 0;

    for (size_t i = 0; i < MIN(r->rows.cells.count, r->layout.names.count); i++)
        same += span_is(r->rows.cells.items[i], r->layout.names.items[i]);
    return 2 * same > r->layout.names.count;
}

static bool take_cells(struct reader *r, int64_t utc_us, struct points *points, struct err *e)
{
    const struct layout *l = &r->layout;
    struct span node = l->node == NO_COLUMN ? NO_SPAN : rows_cell(&r->rows, (size_t)l->node);
    struct span metric = l->metric == NO_COLUMN ? NO_SPAN : rows_cell(&r->rows, (size_t)l->metric);
    struct buf name = {0};
    double number;
    bool ok = true;

    for (size_t i = 0; ok && i < r->rows.cells.count; i++) {
        struct span cell = r->rows.cells.items[i];
        enum cell_result result = is_of_values(r, i) && r->numbers[i] > 0
                                      ? read_number(cell, &r->options.mark, &number)
                                      : CELL_EMPTY;

        name.len = 0;
        buf_add_span(&name, metric);
        if (!metric.len || strcasecmp(l->names.items[i], "value") != 0)
            buf_printf(&name, "%s%s", metric.len ? "_" : "", l->names.items[i]);
        if (result == CELL_AMBIGUOUS)
            ok = err_set(e,
                         "'%.*s' may have a decimal comma or a thousands separator; say which with "
                         "--decimal comma or --decimal point",
                         SPAN_ARG(cell));
        else if (result == CELL_OTHER)
            omit(&r->odd_cells, r->rows.line, cell);
        else if (result == CELL_READ)
            ok = points_add(points, node.len ? node : span_of(r->options.node), buf_span(&name),
                            utc_us, number, e);
    }
    buf_free(&name);
    return ok;
}

static bool take_rows(struct reader *r, struct points *points, struct csv_outcome *outcome,
                      struct err *e)
{
    size_t columns = r->layout.names.count, place = 0;
    int64_t utc_us;

    for (rewind_rows(r); rows_next(&r->rows);) {
        if (is_header_again(r) || span_starts(r->rows.cells.items[0], "#"))
            continue;
        enum cell_result result = read_time(r, place++, &utc_us);

        if (result == CELL_AMBIGUOUS)
            return err_set(e,
                           "%s, line %zu: '%.*s' can be read two ways; settle it with --dates dmy "
                           "or mdy, or with --decimal",
                           r->path, r->rows.line,
                           SPAN_ARG(rows_cell(&r->rows, (size_t)r->layout.time)));
        if (result != CELL_READ || r->rows.cells.count > columns ||
            (r->rows.is_cut_short && r->rows.cells.count == 1 && columns > 1)) {
            omit(&r->odd_rows, r->rows.line, r->rows.cells.items[0]);
            continue;
        }
        if (!take_cells(r, utc_us, points, e))
            return err_set(e, "%s, line %zu: %s", r->path, r->rows.line, e->text);
        outcome->rows++;
    }
    return true;
}

static void add_remarks(const struct reader *r, struct csv_outcome *outcome)
{
    const struct omission *rows = &r->odd_rows, *cells = &r->odd_cells;

    outcome->skipped += rows->count;
    if (rows->count > 0)
        VEC_PUSH(outcome->remarks,
                 mem_format("%s: skipped %zu row%s with no time, or with too many or too few "
                            "cells; the first is line %zu, '%.*s'",
                            r->path, rows->count, plural(rows->count), rows->line,
                            SPAN_ARG(rows->example)));
    if (cells->count > 0)
        VEC_PUSH(
            outcome->remarks,
            mem_format("%s: left out %zu cell%s with no number; the first is in line %zu, '%.*s'",
                       r->path, cells->count, plural(cells->count), cells->line,
                       SPAN_ARG(cells->example)));
    for (size_t i = 0; i < r->layout.names.count; i++)
        if (is_of_values(r, i) && r->numbers[i] == 0)
            VEC_PUSH(outcome->remarks,
                     mem_format("%s: left out the column %s, which has no numbers", r->path,
                                r->layout.names.items[i]));
    if (r->counts_from_zero || r->layout.time == NO_COLUMN)
        VEC_PUSH(outcome->remarks,
                 mem_format("%s: has no dates, so it begins at %s; --start changes that", r->path,
                            human_date(r->options.start_us).text));
}

static bool read_table(struct reader *r, struct span text, struct points *points,
                       struct csv_outcome *outcome, struct err *e)
{
    size_t before = points->count;

    if (!find_layout(text, &r->layout))
        return err_set(e,
                       "%s has no table of numbers near its start; import reads CSV and TSV with a "
                       "time column",
                       r->path);
    if (r->layout.names.count > SERIES_LIMIT)
        return err_set(e, "%s has over %d columns, which is the limit", r->path, SERIES_LIMIT);
    if (r->layout.time == NO_COLUMN && !r->options.interval_us)
        return err_set(e,
                       "%s has no column of times; call one 'time', or say how far apart the rows "
                       "are with --interval",
                       r->path);
    r->numbers = mem_zeroed(r->layout.names.count, sizeof(*r->numbers));
    survey(r);
    if (r->may_count_days && !r->options.has_start)
        return err_set(e,
                       "the times in %s may be seconds, or a spreadsheet's days; save them as "
                       "dates, or give --start for seconds",
                       r->path);
    if (!take_rows(r, points, outcome, e))
        return false;
    add_remarks(r, outcome);
    return points->count > before ||
           err_set(e, "%s has no row with both a time and a number", r->path);
}

bool import_csv(const char *path, const struct csv_options *options, struct points *points,
                struct csv_outcome *outcome, struct err *e)
{
    struct reader r = {.path = path, .options = *options};
    struct buf text = {0};
    bool ok = read_text_file(path, &text, e) && read_table(&r, buf_span(&text), points, outcome, e);

    text_list_free(&r.layout.names);
    VEC_FREE(r.rows.cells);
    free(r.numbers);
    buf_free(&text);
    return ok;
}
