/* Decides when every process must be looked at. With thousands of them that is the agent's largest
 * cost, and nearly all have slept for minutes. So these dormant ones are left out for a few
 * seconds, unless the node has used CPU time that the others do not account for. Private to
 * collect/.
 */
#pragma once

#include "collect/processes.h"

/* A zeroed one is ready. */
struct census {
    int64_t seen_run_ns; /* since the last one; the caller adds what it finds */
    int64_t taken_us, node_ms, stolen_ms;
    double unseen_cores; /* the usual difference: interrupts, and those out of sight */
    double spread_ms;    /* of that difference once all were seen: what the counters wobble by */
    unsigned count;
};

/* True if one is due whatever the others have done. */
bool census_is_overdue(const struct census *c, const struct editor *ed, const struct look *look);
/* Call once for each batch, after the others were read. `look` is NULL for a sample. */
bool census_is_due(struct census *c, const struct editor *ed, const struct look *look);
void census_note_taken(struct census *c, const struct editor *ed);
