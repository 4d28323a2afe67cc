/* Who made a burst, and who waited through it. Private to diagnose/.
 *
 * The agent reads every process at each sample and at a burst's edges, which cuts time into
 * segments. A process is charged only with what it used beyond its own rate in the calm segments
 * around the burst, so a steady, heavy one is never blamed. */
#pragma once

#include "diagnose/history.h"

/* Segments taken together. A zeroed one is empty. */
struct stretch {
    double length_us;
    double in_bursts_us; /* of that length */
    struct ledger cpu_us, wait_us;
};

struct attribution {
    struct ledger excess_us; /* CPU time beyond each process's own calm rate */
    struct ledger used_us;   /* all of its CPU time within the burst, estimated */
    struct ledger waited_us; /* beyond its calm rate of waiting */
    const struct member
        *launcher; /* that was booked the use of many short-lived processes, or NULL */
};

/* `remembered` carries the last calm stretch from one call to the next, for bursts that have none
 * around them. */
struct attribution attribute_burst(const struct burst *burst, const struct history *h, double cores,
                                   struct stretch *remembered);
void stretch_free(struct stretch *stretch);
void attribution_free(struct attribution *a);
