#include "chart/panels.h"

#include <fnmatch.h>
#include <jansson.h>

#define GUESTS "Containers and VMs"
/* The modes idle and iowait, and a container's sum over all cores. */
#define NO_BUSY_CORE "*@(\"mode\":\"i[do]|\"cpu\":\"all\")*"

/* clang-format off */
const struct panel panels[] = {
    {"cpu", "CPU", "CPU in use", UNIT_PERCENT, STYLE_LINES, OF_CORES | UP_TO_100},
    {"pressure", "CPU", "Pressure: some task waited", UNIT_PERCENT, STYLE_LINES, UP_TO_100},
    {"modes", "CPU", "CPU by mode", "cores", STYLE_STACKED, 0},
    {"cores", "CPU", "CPU by core", UNIT_PERCENT, STYLE_HEAT, UP_TO_100},
    {"tasks", "CPU", "Tasks", "tasks", STYLE_LINES, 0},
    {"forks", "CPU", "New processes and threads", "/s", STYLE_LINES, 0},
    {"memory", "Memory", "Memory in use", UNIT_BYTES, STYLE_LINES, FITTED},
    {"memory_kinds", "Memory", "Memory by kind", UNIT_BYTES, STYLE_LINES, 0},
    {"paging", "Memory", "Paging", "pages/s", STYLE_LINES, 0},
    {"disk", "Disk", "Disk throughput", UNIT_TRAFFIC, STYLE_LINES, PER_DEVICE},
    {"disk_latency", "Disk", "Disk latency", "s", STYLE_LINES, PER_DEVICE},
    {"disk_queue", "Disk", "Disk queue", "requests", STYLE_LINES, PER_DEVICE},
    {"space", "Disk", "Free space", UNIT_BYTES, STYLE_LINES, PER_DEVICE | FITTED},
    {"file_servers", "Disk", "NFS and Lustre", UNIT_TRAFFIC, STYLE_LINES, PER_DEVICE},
    {"network", "Network", "Network by interface", UNIT_TRAFFIC, STYLE_LINES, PER_DEVICE},
    {"losses", "Network", "Drops and retransmits", "/s", STYLE_LINES, PER_DEVICE},
    {"tcp", "Network", "TCP", "segments/s", STYLE_LINES, 0},
    {"connections", "Network", "TCP connections", "connections", STYLE_LINES, 0},
    {"udp", "Network", "UDP", "datagrams/s", STYLE_LINES, 0},
    {"cgroup_cpu", GUESTS, "CPU by cgroup", "cores", STYLE_LINES, PER_DEVICE},
    {"cgroup_memory", GUESTS, "Memory by cgroup", UNIT_BYTES, STYLE_LINES, PER_DEVICE},
    {"throttled", GUESTS, "Held back by a CPU quota", "s/s", STYLE_LINES, PER_DEVICE},
    {"power", "Power and GPUs", "Power", "W", STYLE_LINES, PER_DEVICE},
    {"gpu", "Power and GPUs", "GPUs in use", UNIT_PERCENT, STYLE_LINES, PER_DEVICE},
    {"gpu_memory", "Power and GPUs", "GPU memory", UNIT_BYTES, STYLE_LINES, PER_DEVICE},
};

const struct rule rules[] = {
    {"cpu", "cpu_used_seconds_total", "used", 100, ADDS, NULL},
    {"pressure", "pressure_*_waiting_seconds_total", "{*}", 100, ADDS_IF_SLOW, NULL},
    {"pressure", "cpu_waiting_seconds_total", "cpu", 100, ADDS, NULL},
    {"pressure", "io_waiting_seconds_total", "io", 100, ADDS, NULL},
    {"pressure", "memory_waiting_seconds_total", "memory", 100, ADDS, NULL},
    {"modes", "cpu_seconds_total", "{mode}", 1, ADDS, "*\"mode\":\"idle\"*"},
    {"cores", "cpu_seconds_total", "core {cpu}", 100, ADDS, NO_BUSY_CORE},
    {"tasks", "procs_running", "running", 1, ADDS, NULL},
    {"tasks", "procs_blocked", "blocked", 1, ADDS, NULL},
    {"forks", "forks_total", "created", 1, ADDS, NULL},
    {"memory", "memory_used_bytes", "used", 1, ADDS, NULL},
    {"memory_kinds", "memory_AnonPages_bytes", "programs", 1, ADDS, NULL},
    {"memory_kinds", "memory_Cached_bytes", "file cache", 1, ADDS, NULL},
    {"memory_kinds", "memory_Buffers_bytes", "file cache", 1, ADDS, NULL},
    {"memory_kinds", "memory_Dirty_bytes", "dirty", 1, ADDS, NULL},
    {"memory_kinds", "memory_Slab_bytes", "kernel", 1, ADDS, NULL},
    {"memory_kinds", "memory_SwapTotal_bytes", "in swap", 1, ADDS, NULL},
    {"memory_kinds", "memory_SwapFree_bytes", "in swap", -1, ADDS, NULL},
    {"paging", "vmstat_pgmajfault", "major faults", 1, ADDS, NULL},
    {"paging", "vmstat_pswp*", "swapped {*}", 1, ADDS, NULL},
    {"paging", "vmstat_pgscan_direct", "scanned by tasks", 1, ADDS, NULL},
    {"paging", "vmstat_pgscan_kswapd", "scanned by kswapd", 1, ADDS, NULL},
    {"disk", "disk_*_bytes_total", "{device} {*}", 1, ADDS, NULL},
    {"disk_latency", "disk_read_time_seconds_total", "{device} read", 1, ADDS, NULL},
    {"disk_latency", "disk_reads_completed_total", "{device} read", 1, DIVIDES, NULL},
    {"disk_latency", "disk_write_time_seconds_total", "{device} written", 1, ADDS, NULL},
    {"disk_latency", "disk_writes_completed_total", "{device} written", 1, DIVIDES, NULL},
    {"disk_queue", "disk_io_time_weighted_seconds_total", "{device}", 1, ADDS, NULL},
    {"space", "filesystem_avail_bytes", "{mountpoint}", 1, ADDS, NULL},
    {"file_servers", "mountstats_nfs_total_*_bytes_total", "{export} {*}", 1, ADDS, NULL},
    {"file_servers", "lustre_*_bytes_total", "{mount} {*}", 1, ADDS, NULL},
    {"network", "network_receive_bytes_total", "{device} received", 1, ADDS, NULL},
    {"network", "network_transmit_bytes_total", "{device} sent", 1, ADDS, NULL},
    {"network", "infiniband_port_data_*_bytes_total", "{device}:{port} {*}", 1, ADDS, NULL},
    {"losses", "netstat_Tcp_RetransSegs", "TCP retransmits", 1, ADDS, NULL},
    {"losses", "netstat_TcpExt_ListenDrops", "listen queue drops", 1, ADDS, NULL},
    {"losses", "network_*_drop_total", "{device} drops", 1, ADDS, NULL},
    {"losses", "network_*_errs_total", "{device} errors", 1, ADDS, NULL},
    {"tcp", "netstat_Tcp_InSegs", "received", 1, ADDS, NULL},
    {"tcp", "netstat_Tcp_OutSegs", "sent", 1, ADDS, NULL},
    {"connections", "netstat_Tcp_CurrEstab", "open", 1, ADDS, NULL},
    {"udp", "netstat_Udp*_InDatagrams", "received", 1, ADDS, NULL},
    {"udp", "netstat_Udp*_OutDatagrams", "sent", 1, ADDS, NULL},
    {"udp", "netstat_Udp*_InErrors", "lost", 1, ADDS, NULL},
    {"cgroup_cpu", "cgroup_cpu_seconds_total", "{name}", 1, ADDS, NULL},
    {"cgroup_memory", "cgroup_memory_bytes", "{name}", 1, ADDS, NULL},
    {"throttled", "cgroup_cpu_throttled_seconds_total", "{name}", 1, ADDS, NULL},
    {"throttled", "cpu_throttled_seconds_total", "this container", 1, ADDS, NULL},
    {"power", "rapl_*_joules_total", "{*} {index}", 1, ADDS, NULL},
    {"power", "gpu_power_watts", "GPU {gpu}", 1, ADDS, NULL},
    {"gpu", "gpu_use_ratio", "GPU {gpu}", 100, ADDS, NULL},
    {"gpu_memory", "gpu_memory_used_bytes", "GPU {gpu}", 1, ADDS, NULL},
};
/* clang-format on */

const size_t panel_count = COUNT_OF(panels), rule_count = COUNT_OF(rules);

static const char *stem_of(const char *name)
{
    static const char *const prefixes[] = {"lapwing_fast_", "lapwing_", "node_"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return "";
}

static void add_label(struct buf *out, const struct series_spec *spec, struct span key)
{
    json_t *labels = json_loads(spec->labels, 0, NULL);
    const char *value = json_string_value(json_object_getn(labels, key.at, key.len));

    buf_add_text(out, value ? value : "");
    json_decref(labels);
}

char *rule_line_for(const struct rule *rule, const struct series_spec *spec)
{
    const char *stem = stem_of(spec->name);
    size_t head = strcspn(rule->metric, "*");
    struct buf name = {0};

    if (strncmp(rule->metric, stem, head) != 0 || fnmatch(rule->metric, stem, 0) != 0 ||
        (rule->except && fnmatch(rule->except, spec->labels, FNM_EXTMATCH) == 0) ||
        (rule->role == ADDS_IF_SLOW && spec->lane != LANE_SLOW))
        return NULL;
    for (const char *at = rule->line; *at; at++) {
        struct span key = {at + 1, strcspn(at + 1, "}")};

        if (*at != '{')
            buf_add_byte(&name, *at);
        else if (span_is(key, "*"))
            buf_add(&name, stem + head, strlen(stem) + 1 - strlen(rule->metric));
        else
            add_label(&name, spec, key);
        at += *at == '{' ? key.len + 1 : 0;
    }
    return buf_take(&name);
}

char *labels_in_words(const struct series_spec *spec)
{
    json_t *labels = json_loads(spec->labels, 0, NULL), *value;
    struct buf words = {0};
    const char *key;

    json_object_foreach(labels, key, value)
    {
        if (json_is_string(value))
            buf_printf(&words, "%s%s", words.len ? ", " : "", json_string_value(value));
    }
    json_decref(labels);
    buf_add_text(&words, words.len ? "" : "value");
    return buf_take(&words);
}
