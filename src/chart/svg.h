/* Charts as SVG files. */
#pragma once

#include "chart/sheet.h"

/* Zeroed but for the recording, it is ready. */
struct plotter {
    const struct recording *recording; /* for its marks */
    struct map places;                 /* by which a name keeps its colour from chart to chart */
};

/* Times are local, and the zone is named. */
void svg_write(struct buf *out, struct plotter *plotter, const struct chart *chart,
               const struct grid *grid, const char *subject);
void plotter_free(struct plotter *plotter);
