/* Visits each host just long enough to learn what it lets Lapwing see. */
#pragma once

#include "cluster/cluster.h"
#include "model/facts.h"

struct node_report {
    fact_list facts;
    char *absence, *remark; /* may be NULL */
    bool has_clock;
    struct clock_reading clock;
};

/* One report for each host, in their order. */
NEVER_NULL struct node_report *
survey(const struct cluster_options *options, int64_t patience_us,
       void (*show_progress)(const struct cluster_progress *progress));
void survey_free(struct node_report *reports, size_t count);
