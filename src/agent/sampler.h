/* The sampling loop: the slow lane, the fast lane, and readings around bursts. */
#pragma once

#include "base/err.h"

struct sampler_options {
    int64_t interval_us;
    int64_t fast_us; /* 0 for no fast lane */
};

/* Runs until the hub says stop or goes away. */
bool sampler_run(const struct sampler_options *options, struct err *e);
