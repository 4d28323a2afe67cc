/* Reads the nodes of a recording side by side. */
#pragma once

#include "store/scan.h"

enum { MOST_WORKERS = 16 };

typedef VEC(const struct recorded_node *) node_list;

node_list nodes_wanted(const struct recording *r, const struct filter *filter);

/* Calls `work` once for each item below `count`. Calls with the same `worker`, which is below
 * MOST_WORKERS, never overlap. A node must be one item's alone. */
void in_parallel(const struct recording *r, size_t count,
                 void (*work)(void *context, size_t item, size_t worker), void *context);
