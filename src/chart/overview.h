/* All nodes at once: heat maps with a row for each, and charts of their sum. */
#pragma once

#include "chart/sheet.h"

#define HEAT_NAMES "cpu,cpu_wait,memory,memory_wait,disk,io_wait,network,running"

/* `heat_names` has some of HEAT_NAMES, and each becomes a chart whose id is "heat_" and that name.
 */
void overview_add(struct sheet *sheet, struct recording *r, const struct filter *filter,
                  const char *heat_names, bool with_sums);
