/* The last ten seconds of a node: its bursts, and what each process used between one reading or
 * sample and the next. Private to diagnose/. */
#pragma once

#include "diagnose/finding.h"
#include "diagnose/ledger.h"
#include "diagnose/meters.h"
#include "model/stall.h"

#define PAGE_BYTES 4096.0

struct booking {
    struct member *member; /* held */
    enum process_field field;
    double amount;
};

struct segment {
    int64_t start_us, end_us; /* on the boot clock */
    bool ends_in_sample;
    VEC(struct booking) bookings; /* trifles are left out */
    double trifling_cpu_us;
    /* At a sample: what the busiest device moved since the sample before; for memory, what had to
     * be read in again. */
    double device_bytes[RESOURCE_COUNT];
};

typedef VEC(struct burst) burst_list;

/* A zeroed one is ready. */
struct history {
    VEC(struct segment) segments;
    int64_t observed_us;
    uint32_t last_old_id; /* later versions are new since the last sample */
    double ticking_cores; /* used in it by those that hardly ran */
    double cores;         /* 0 under a quota */
    struct saturation saturation;
    struct stall stalls[RESOURCE_COUNT];
    burst_list bursts[RESOURCE_COUNT];
    size_t judged[RESOURCE_COUNT];   /* of `bursts` */
    double ended_us[RESOURCE_COUNT]; /* the length of the short ones that ended, for the window to
                                        take */
};

void history_feed(struct history *h, const struct moment *m, const struct roster *roster,
                  const struct meters *meters);
/* The next burst around which enough is known, or with `at_end` any; NULL if there is none. */
const struct burst *history_next_burst(struct history *h, enum resource resource, bool at_end);
void history_free(struct history *h);

void segment_book(const struct segment *s, enum process_field field, double weight,
                  struct ledger *into);

static inline int64_t segment_overlap_us(const struct segment *s, const struct burst *burst)
{
    return MIN(s->end_us, burst->end_us) - MAX(s->start_us, burst->start_us);
}
