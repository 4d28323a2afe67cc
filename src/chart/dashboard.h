/* The charts of one node's own series. */
#pragma once

#include "chart/sheet.h"

/* `wanted` lists panels of chart/panels.c and names of metrics, with commas. NULL means every
 * panel, and a chart for each metric that was imported. */
void dashboard_add(struct sheet *sheet, struct recording *r, const struct recorded_node *node,
                   const char *wanted);
