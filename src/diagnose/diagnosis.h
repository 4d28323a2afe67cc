/* Runs every detector over a recording. */
#pragma once

#include "diagnose/finding.h"

struct thresholds {
    double hog_cpu_percent;    /* of one core */
    double hog_memory_percent; /* of the node's memory */
};

#define DEFAULT_THRESHOLDS ((struct thresholds){50, 50})

/* It points into the recording, which must outlive it. */
struct diagnosis {
    finding_list findings; /* worst first */
    text_list blind_spots;
};

/* With a user in the filter, only findings in which that user is culprit or victim are kept. */
struct diagnosis diagnose(struct recording *r, const struct filter *filter,
                          const struct thresholds *thresholds);
void diagnosis_free(struct diagnosis *d);
