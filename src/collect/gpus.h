/* NVIDIA GPUs. The agent is static and cannot load their library, so the helper in nvml/ runs
 * beside it for the whole recording. Where that cannot, nvidia-smi does: once for the devices and,
 * since no mode of it has both, once for the processes. */
#pragma once

#include "collect/processes.h"

struct gpus;

/* NULL where neither can be started. The other functions accept that. */
struct gpus *gpus_open(const struct files *files, struct span nvml_helper, int64_t interval_us,
                       fact_list *facts);
void gpus_close(struct gpus *gpus);
/* To be called every second or so, so that they are never held up. */
void gpus_listen(struct gpus *gpus, int64_t now_us, fact_list *facts);
/* Into a BATCH_SAMPLE, after the processes. */
void gpus_sample(struct gpus *gpus, const struct processes *processes, struct editor *ed);
