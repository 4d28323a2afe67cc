/* The roll of the processes that lived during a span, with what each used. */
#pragma once

#include "chart/traces.h"

/* In choosing whom to keep, this much memory weighs as a busy core does. */
#define BYTES_LIKE_A_CORE 4e9

struct roll_request {
    const struct grid *grid;
    struct filter filter;
    int64_t only_id;   /* as moment_process_id gives it; 0 for all */
    int32_t only_pid;  /* 0 for all */
    const char *words; /* unless NULL, each must be in a process's names or be its pid */
    size_t most;       /* shared among the nodes; those that used the most are kept */
};

struct node_roll {
    const struct recorded_node *node;
    struct traces traces; /* their keys are the processes' ids */
    size_t left_out;
    struct trace rest; /* the tracks of those, added up */
};

typedef VEC(struct node_roll) roll;

roll roll_call(struct recording *r, const struct roll_request *request);
void roll_free(roll *nodes);
