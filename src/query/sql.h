/* Free SQL. It runs on an in-memory connection that holds nothing but tables over scans, and may
 * only read. */
#pragma once

#include "store/scan.h"

struct sql;

/* Prepares one statement. The recording and what the filter points to must outlive the result. */
struct sql *sql_open(struct recording *r, const struct filter *filter, const char *text,
                     struct err *e);
/* For sqlite3_step and sqlite3_column_*. */
sqlite3_stmt *sql_statement(const struct sql *sql);
void sql_explain_failure(const struct sql *sql, struct err *e);
void sql_close(struct sql *sql); /* accepts NULL */
