/* A recording's findings. They are worked out on a thread, so that the screen never waits. */
#pragma once

#include "diagnose/diagnosis.h"

struct inquiry;

/* Zeroed but for `path` and `filter`, it is ready. */
struct notices {
    const char *path;
    struct filter filter;
    uint64_t secret;                  /* for store/disguise.h; 0 for the real names */
    struct inquiry *latest, *running; /* either may be NULL */
    int64_t again_us;                 /* on the boot clock */
};

/* To be called often. True if there are new findings. */
bool notices_advance(struct notices *n);
/* Waits until the first findings are there. */
void notices_await(struct notices *n);
/* NULL until they first are. Valid until notices_advance is next true. */
const struct diagnosis *notices_diagnosis(const struct notices *n);
const struct recording *notices_recording(const struct notices *n); /* that they point into */
const finding_list *notices_findings(const struct notices *n);
void notices_free(struct notices *n);

/* True if it had begun by then, and was not long over. */
bool finding_is_current(const struct finding *f, int64_t utc_us, int64_t interval_us);
/* The moment at which a sample shows it best. */
int64_t finding_best_moment_us(const struct finding *f, int64_t interval_us);
