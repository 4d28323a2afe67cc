/* Memory, paging and swap. */
#pragma once

#include "model/editor.h"

/* A container's memory, in KiB. */
struct memory_share {
    int64_t limit; /* INT64_MAX if there is none */
    int64_t usage, active_file, inactive_file, active_anon, inactive_anon;
    int64_t cache, anon, shared, mapped, dirty, writeback;
};

/* Fills all but `limit` and `usage`, from memory.stat of either cgroup version. */
void parse_memory_stat(struct span stat, struct memory_share *share);
/* With a `share`, the fields that a cgroup also has are the container's, and the rest are left
 * out, since they would describe the host. */
void parse_meminfo(struct span meminfo, const struct memory_share *share, struct editor *ed);
void parse_vmstat(struct span vmstat, struct editor *ed);
