/* What each team usually does, learnt from the windows in which nobody was held up. Private to
 * diagnose/. */
#pragma once

#include "base/map.h"

/* Two rates, each for a second. */
struct habit {
    double use, waiting;
};

/* A zeroed one is ready. */
struct habits {
    struct map by_team;
    uint64_t windows; /* that were learnt from */
};

/* Begins a calm window. A team that is not then noted did nothing in it. */
void habits_begin(struct habits *habits);
void habits_note(struct habits *habits, uint64_t team, struct habit now);
struct habit habits_get(const struct habits *habits, uint64_t team);
void habits_free(struct habits *habits);
