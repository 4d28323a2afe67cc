/* Condenses a block into one batch: its totals stay exact, and extents keep its peaks. */
#pragma once

#include "model/tally.h"

struct spread {
    uint32_t count;
    double min, max, sum;
};

struct series_summary {
    bool was_set;
    int64_t added;
    struct spread spread;
};

/* A zeroed summary is ready. */
struct summary {
    struct batch result;
    int64_t tick_us;
    VEC(struct series_summary) series; /* by id */
    struct map processes;              /* by version id */
    struct map groups[3];              /* by process, user and command */
    struct tally tally;
};

/* Call for each batch of the block but its base, after it was applied to `s`. */
void summary_add(struct summary *sum, const struct state *s, const struct batch *b);
/* The batch that takes the block's base to `s`. It lasts until summary_free. */
const struct batch *summary_finish(struct summary *sum, const struct state *s);
void summary_free(struct summary *sum);
