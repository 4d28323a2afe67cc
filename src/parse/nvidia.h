/* What nvidia-smi prints, and the helper in nvml/ after its example. */
#pragma once

#include "model/figures.h"

/* The model comes last, since it is the one field that could hold a comma. */
#define NVIDIA_DEVICE_FIELDS                                                      \
    "index,uuid,utilization.gpu,memory.used,memory.total,power.draw,power.limit," \
    "temperature.gpu,clocks_throttle_reasons.active,name"

enum { MOST_GPUS = 256 };

/* A line of --query-gpu with those fields, as CSV without header or units. Adds its figures, and
 * returns the GPU's index, or -1 if the line is something else. */
int parse_nvidia_device(struct span line, struct figures *out);

/* Which columns `pmon` prints depends on the driver. Each is 1 + its place, or 0 if it is not. */
struct nvidia_columns {
    size_t gpu, pid, use, memory, command;
};

struct nvidia_process {
    int64_t gpu, pid;
    int64_t percent, memory_mib; /* -1 if unknown */
    struct span command;
};

/* A line of `pmon`. False if it tells of no process, as the headings that set `columns` do not. */
bool parse_nvidia_process(struct span line, struct nvidia_columns *columns,
                          struct nvidia_process *process);
