/* What a scheduler or a launcher tells a process through its environment. */
#pragma once

#include "base/span.h"

/* Each is NO_SPAN where the environment does not say. */
struct assignment {
    struct span job, rank;
    struct span cores, gpus; /* that the job holds on this node: a count, and a list */
};

/* The entries are separated by NULs. */
struct assignment parse_assignment(struct span environment);
