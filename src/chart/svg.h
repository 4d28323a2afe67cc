/* A chart as an SVG file. */
#pragma once

#include "chart/sheet.h"

/* Times are local, and the zone is named. */
void svg_write(struct buf *out, const struct chart *chart, const struct grid *grid,
               const char *subject);
