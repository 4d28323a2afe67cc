/* One program's lasting use of a resource, and what others lost by it. It is a `noisy-neighbour` if
 * they have another owner, and otherwise a `hog`. Private to diagnose/. */
#pragma once

#include "diagnose/exam.h"
#include "diagnose/spell.h"

struct rivalry {
    struct spell spell; /* its amounts are the CPU microseconds or bytes taken, if that is seen */
    double unseen;      /* taken by no visible process */
    double use_rise;    /* of what was taken, the part beyond the taker's habit */
    double signal;      /* the resource's own sign of strain, summed over the windows */
    int64_t use_booked_us; /* the end of the last window whose use is booked */
    bool began_in_view, against_itself;
};

/* Adds the window to the rivalry, unless it has it. `taker` is NULL if out of sight. NULL if there
 * are too many. */
struct rivalry *rivalries_note(struct spells *all, const struct member *taker,
                               const struct window *w);
/* Victims must have lost `least_share` of the time. */
void rivalries_report(const struct spells *all, enum resource resource, double least_share,
                      const struct exam *x, finding_list *findings);
