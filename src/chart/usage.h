/* CPU and memory by group, stacked over time. */
#pragma once

#include "chart/sheet.h"

enum usage_by { BY_USER, BY_COMMAND, BY_VM };

#define OTHERS "(others)"

/* Adds two charts, with the ids "user_cpu" and "user_memory" or their like. */
void usage_add(struct sheet *sheet, struct recording *r, const struct filter *filter,
               enum usage_by by);
