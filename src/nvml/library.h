/* The part of NVIDIA's management library that the helper calls. It is declared here and found at
 * run time, so that the build needs nothing of NVIDIA's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NVML_SUCCESS = 0, NVML_NOT_FOUND = 6, NVML_TEXT_BYTES = 96, NVML_DIE_SENSOR = 0 };
#define NVML_UNKNOWN_BYTES UINT64_MAX

typedef struct nvml_gpu *nvml_device;

struct nvml_use {
    unsigned kernel_percent, memory_percent;
};

struct nvml_memory {
    uint64_t total_bytes, free_bytes, used_bytes; /* what the driver reserves counts as used */
};

struct nvml_memory_v2 {
    unsigned version;
    uint64_t total_bytes, reserved_bytes, free_bytes, used_bytes;
};
#define NVML_MEMORY_V2 ((unsigned)sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_process {
    unsigned pid;
    uint64_t memory_bytes;
    unsigned gpu_instance, compute_instance;
};

struct nvml_process_use {
    unsigned pid;
    uint64_t time_us;
    unsigned kernel_percent, memory_percent, encoder_percent, decoder_percent;
};

/* Each is the member, the library's names for it with the preferred one first, and its parameters.
 */
/* clang-format off */
#define NVML_CALLS(X) \
    X(init, "nvmlInit_v2", "", (void)) \
    X(count, "nvmlDeviceGetCount_v2", "", (unsigned *)) \
    X(device, "nvmlDeviceGetHandleByIndex_v2", "", (unsigned, nvml_device *)) \
    X(uuid, "nvmlDeviceGetUUID", "", (nvml_device, char *, unsigned)) \
    X(model, "nvmlDeviceGetName", "", (nvml_device, char *, unsigned)) \
    X(use, "nvmlDeviceGetUtilizationRates", "", (nvml_device, struct nvml_use *)) \
    X(memory, "nvmlDeviceGetMemoryInfo", "", (nvml_device, struct nvml_memory *)) \
    X(memory_v2, "nvmlDeviceGetMemoryInfo_v2", "", (nvml_device, struct nvml_memory_v2 *)) \
    X(milliwatts, "nvmlDeviceGetPowerUsage", "", (nvml_device, unsigned *)) \
    X(most_milliwatts, "nvmlDeviceGetPowerManagementLimit", "", (nvml_device, unsigned *)) \
    X(celsius, "nvmlDeviceGetTemperature", "", (nvml_device, int, unsigned *)) \
    X(throttling, "nvmlDeviceGetCurrentClocksEventReasons", \
      "nvmlDeviceGetCurrentClocksThrottleReasons", (nvml_device, uint64_t *)) \
    X(computing, "nvmlDeviceGetComputeRunningProcesses_v3", \
      "nvmlDeviceGetComputeRunningProcesses_v2", (nvml_device, unsigned *, struct nvml_process *)) \
    X(drawing, "nvmlDeviceGetGraphicsRunningProcesses_v3", \
      "nvmlDeviceGetGraphicsRunningProcesses_v2", (nvml_device, unsigned *, struct nvml_process *)) \
    X(process_use, "nvmlDeviceGetProcessUtilization", "", \
      (nvml_device, struct nvml_process_use *, unsigned *, uint64_t)) \
    X(process_name, "nvmlSystemGetProcessName", "", (unsigned, char *, unsigned))
/* clang-format on */

#define NVML_AS_MEMBER(member, name, older_name, parameters) int(*member) parameters;

struct nvml {
    NVML_CALLS(NVML_AS_MEMBER)
};

/* Loads and starts the library. False, after printing why, if it cannot be used. */
bool nvml_open(struct nvml *nvml);

/* True if this driver has the call, and it succeeded. */
#define NVML_TRY(nvml, member, ...) ((nvml)->member && (nvml)->member(__VA_ARGS__) == NVML_SUCCESS)
