/* Reads every byte of a recording that matters. */
#pragma once

#include "store/recording.h"

struct verified {
    size_t blocks, samples;
};

/* What is wrong ends up in r->damage. */
struct verified recording_verify(struct recording *r);
