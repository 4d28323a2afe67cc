/* Everything about a node but its processes and file systems, from wherever its files come. */
#pragma once

#include "parse/container.h"
#include "parse/cpu.h"

struct node_reader {
    struct files files;
    struct container container;
    char *pressure_paths[3]; /* cpu, io, memory */
    struct cpu_totals totals;
    struct cpu_meter slow_meter, fast_meter;
    int64_t container_idle_us, container_used_us, container_read_us;
    int64_t ticked_us;
    bool under_quota;
};

/* Finds the node's scope and states the facts that never change. */
void node_open(struct node_reader *node, struct files files, struct editor *ed);
void node_close(struct node_reader *node);
/* The slow lane, into a BATCH_SAMPLE. */
void node_sample(struct node_reader *node, struct editor *ed);
/* The fast lane, into a BATCH_FAST. A sample must have come before. */
void node_tick(struct node_reader *node, struct editor *ed);
