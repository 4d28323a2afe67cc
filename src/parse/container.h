/* The container that the node is, if it is one. /proc/stat and meminfo show the host even there,
 * so its CPU, memory and pressure come from its cgroups, of either version or a mix of both. */
#pragma once

#include "parse/files.h"
#include "parse/memory.h"

/* Each folder is NULL where the host's figure applies. */
struct container {
    char *cpu_dir;   /* its cpu.stat or cpuacct.usage counts the container's CPU time */
    char *quota_dir; /* the tightest quota that can be seen */
    char *memory_dir;
    char *pressure_dir;
    bool cpu_is_v1, memory_is_v1;
    int allowed_cores; /* 0 if unknown */
};

struct container_cpu {
    int64_t used_us, user_us, system_us;
};

bool is_in_host_pid_namespace(const struct files *files);
void container_find(struct container *c, const struct files *files);
void container_free(struct container *c);
bool container_read_cpu(const struct container *c, const struct files *files,
                        struct container_cpu *cpu);
/* In cores; 0 if there is none. */
double container_read_quota(const struct container *c, const struct files *files);
bool container_read_throttled(const struct container *c, const struct files *files,
                              int64_t *throttled_us);
bool container_read_memory(const struct container *c, const struct files *files,
                           struct memory_share *share);
