#include "parse/memory.h"

#define MOST_KIB (INT64_C(1) << 52)

static int64_t keyed_or_zero(struct span text, const char *key)
{
    int64_t value = 0;

    span_keyed_integer(text, key, &value);
    return value;
}

static int64_t stat_kib(struct span stat, const char *v1_key, const char *v2_key)
{
    int64_t bytes;

    if (!span_keyed_integer(stat, v1_key, &bytes))
        bytes = keyed_or_zero(stat, v2_key);
    return MAX(bytes, 0) / 1024;
}

void parse_memory_stat(struct span stat, struct memory_share *share)
{
    share->active_file = stat_kib(stat, "total_active_file ", "active_file ");
    share->inactive_file = stat_kib(stat, "total_inactive_file ", "inactive_file ");
    share->active_anon = stat_kib(stat, "total_active_anon ", "active_anon ");
    share->inactive_anon = stat_kib(stat, "total_inactive_anon ", "inactive_anon ");
    share->cache = stat_kib(stat, "total_cache ", "file ");
    share->anon = stat_kib(stat, "total_rss ", "anon ");
    share->shared = stat_kib(stat, "total_shmem ", "shmem ");
    share->mapped = stat_kib(stat, "total_mapped_file ", "file_mapped ");
    share->dirty = stat_kib(stat, "total_dirty ", "file_dirty ");
    share->writeback = stat_kib(stat, "total_writeback ", "file_writeback ");
}

static int64_t meminfo_kib(struct span meminfo, const char *key)
{
    int64_t kib = keyed_or_zero(meminfo, key);

    return CLAMP(kib, 0, MOST_KIB);
}

static void edit_share(int64_t host_total, const struct memory_share *share, struct editor *ed)
{
    int64_t total = host_total > 0 ? MIN(host_total, share->limit) : share->limit;
    int64_t used = CLAMP(share->usage - share->active_file - share->inactive_file, 0, total);
    const struct {
        const char *name;
        int64_t kib;
    } fields[] = {
        {"MemTotal", total},
        {"MemFree", MAX(total - share->usage, 0)},
        {"MemAvailable", total - used},
        {"Buffers", 0}, /* a cgroup counts them as cache */
        {"Cached", share->cache},
        {"Active", share->active_anon + share->active_file},
        {"Inactive", share->inactive_anon + share->inactive_file},
        {"Active(anon)", share->active_anon},
        {"Inactive(anon)", share->inactive_anon},
        {"Active(file)", share->active_file},
        {"Inactive(file)", share->inactive_file},
        {"Dirty", share->dirty},
        {"Writeback", share->writeback},
        {"AnonPages", share->anon},
        {"Mapped", share->mapped},
        {"Shmem", share->shared},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        edit_metric_of(ed, M_MEMORY, span_of(fields[i].name), fields[i].kib);
    edit_metric(ed, M_MEMORY_USED, used);
}

static int64_t available_kib(struct span meminfo, struct editor *ed)
{
    int64_t available = meminfo_kib(meminfo, "MemAvailable:");

    if (available > 0)
        return available;
    facts_set(&ed->facts, FACT_BLIND_PREFIX "memory",
              "the kernel gives no MemAvailable, so memory in use is an estimate");
    return meminfo_kib(meminfo, "MemFree:") + meminfo_kib(meminfo, "Buffers:") +
           meminfo_kib(meminfo, "Cached:") + meminfo_kib(meminfo, "SReclaimable:") -
           meminfo_kib(meminfo, "Shmem:");
}

void parse_meminfo(struct span meminfo, const struct memory_share *share, struct editor *ed)
{
    int64_t total = meminfo_kib(meminfo, "MemTotal:"), value;
    struct span rest = meminfo, line, name;

    if (share && (total > 0 || share->limit < INT64_MAX)) {
        edit_share(total, share, ed);
        return;
    }
    while (span_split(&rest, '\n', &line))
        if (span_split(&line, ':', &name) && span_integer(&line, &value))
            edit_metric_of(ed, span_is(span_trim(line), "kB") ? M_MEMORY : M_MEMORY_COUNT, name,
                           value);
    if (total > 0) {
        int64_t used = total - available_kib(meminfo, ed);

        edit_metric(ed, M_MEMORY_USED, CLAMP(used, 0, total));
    }
}

static bool is_kept(struct span name)
{
    static const char *const prefixes[] = {
        "pgpg",          "pswp",          "pgfault",        "pgmajfault",
        "pgscan_kswapd", "pgscan_direct", "pgsteal_kswapd", "pgsteal_direct",
        "allocstall",    "compact_stall", "oom_kill",       "workingset_refault"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (name.at[0] == prefixes[i][0] && span_starts(name, prefixes[i]))
            return true;
    return false;
}

void parse_vmstat(struct span vmstat, struct editor *ed)
{
    struct span line, name;
    int64_t value;

    while (span_split(&vmstat, '\n', &line))
        if (span_word(&line, &name) && is_kept(name) && span_integer(&line, &value))
            edit_metric_of(ed, M_VMSTAT, name, value);
}
