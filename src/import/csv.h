/* A CSV or TSV file with a time column. Each other column is a series under its own name. */
#pragma once

#include "import/cells.h"
#include "import/points.h"

struct csv_options {
    const char *node; /* for rows that name none */
    enum decimal_mark mark;
    enum date_order order;
    int64_t interval_us; /* between the rows of a file without times; else 0 */
    int64_t start_us; /* UTC of its first row, and of second 0 in a file that counts from there */
    bool has_start;   /* the user gave it */
};

struct csv_outcome {
    size_t rows, skipped;
    text_list remarks; /* on all that was left out or assumed */
};

bool import_csv(const char *path, const struct csv_options *options, struct points *points,
                struct csv_outcome *outcome, struct err *e);
