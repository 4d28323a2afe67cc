/* The bursts of one program on one resource, or those of no one in particular, as one finding.
 * Private to diagnose/. */
#pragma once

#include "diagnose/exam.h"

struct burst_series {
    uint64_t program;
    bool named;
    bool of_whole_node; /* at least one was, and not only of a few cores */
    episode_list episodes;
    size_t count, children; /* short-lived processes, whose use went to their launcher */
    double length_us, peak_use, peak_queued;
    double node_cpu_us, visible_cpu_us;
    struct ledger used, excess; /* CPU time or bytes: all of it, and that beyond the usual */
    struct ledger waited_us;
};

typedef VEC(struct burst_series) burst_series_list;

/* What was seen in all of a node's bursts on a resource. The names may be NULL. */
struct burst_setting {
    const char *device, *channel;
    double device_bytes, losses;
};

void burst_series_report(const burst_series_list *all, enum resource resource,
                         const struct burst_setting *setting, const struct exam *x,
                         finding_list *findings);
void burst_series_free(struct burst_series *series);
