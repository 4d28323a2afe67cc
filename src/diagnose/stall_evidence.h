/* What the processes and devices did in a burst on the disk, in memory or on the network.
 * Private to diagnose/. */
#pragma once

#include "diagnose/history.h"

struct stall_evidence {
    struct ledger excess_bytes; /* beyond each process's own rate around the burst */
    struct ledger blocked_us;
    struct share top;       /* of the excess */
    bool explains_devices;  /* that program moved much of what the devices did */
    bool is_only_rereading; /* nobody in sight took memory but to get their own pages back */
    bool is_paging;         /* the disk was busy with pages that had been pushed out of memory */
};

struct stall_evidence stall_evidence_for(const struct history *h, enum resource resource,
                                         const struct burst *burst);
void stall_evidence_free(struct stall_evidence *e);
