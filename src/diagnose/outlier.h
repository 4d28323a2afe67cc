/* outlier: a node far from its peers in CPU or memory. Private to diagnose/. */
#pragma once

#include "diagnose/window.h"

struct profile_level {
    double percent_us, known_us; /* their ratio is the node's average, as a share of its capacity */
    struct ledger by_process;    /* the same unit as percent_us */
};

/* One node over the whole span. A zeroed one is ready. */
struct profile {
    const struct recorded_node *node;
    int64_t start_us, end_us;
    struct profile_level cpu, memory;
};

void profile_add(struct profile *profile, const struct window *w);
void profile_free(struct profile *profile);
void find_outliers(const struct profile *profiles, size_t count, finding_list *findings);
