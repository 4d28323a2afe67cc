#include "query/snapshot.h"

#include <math.h>

#include "base/clock.h"
#include "model/tally.h"

/* The newest sample of a growing recording may not be written yet, so one this old will do. */
enum { MOST_INTERVALS_LATE = 2 };

/* What these move is also counted on the devices under them, or never leaves the node. */
#define STACKED_DISKS "dm- md loop drbd bcache zram"
#define INNER_INTERFACES "lo veth br virbr docker cni flannel cali bond team vlan tap tun vnet"

static bool starts_with_any(struct span name, const char *prefixes)
{
    struct span prefix;

    for (struct span rest = span_of(prefixes); span_word(&rest, &prefix);)
        if (name.len >= prefix.len && memcmp(name.at, prefix.at, prefix.len) == 0)
            return true;
    return false;
}

/* LOAD_KINDS for a series that is no device's traffic. */
static enum load_kind traffic_in(const struct series_spec *spec)
{
    struct span name = span_of(spec->name);

    if (span_is(name, "node_disk_read_bytes_total") ||
        span_is(name, "node_disk_written_bytes_total"))
        return starts_with_any(series_label(spec, "device"), STACKED_DISKS) ? LOAD_KINDS
                                                                            : LOAD_DISK;
    if (!span_is(name, metrics[M_NET_RX_BYTES].name) &&
        !span_is(name, metrics[M_NET_TX_BYTES].name))
        return LOAD_KINDS;
    struct span device = series_label(spec, "device");

    return starts_with_any(device, INNER_INTERFACES) || span_after(device, ".").at ? LOAD_KINDS
                                                                                   : LOAD_NETWORK;
}

static double per_second(const struct state *s, double amount)
{
    return state_interval_us(s) > 0 ? amount / seconds_of(state_interval_us(s)) : NAN;
}

static double rate_of(const struct state *s, const struct series *series)
{
    return series ? per_second(s, series_scaled(&series->spec, series_added(s, series))) : NAN;
}

static double cpu_percent(const struct state *s)
{
    double cores = state_cpu_capacity(s);
    double percent = cores > 0 ? 100 * rate_of(s, state_metric(s, M_CPU_USED)) / cores : NAN;

    return percent > 100 ? 100 : percent;
}

static void take_node(struct seen_node *seen, const struct state *s)
{
    seen->cores = state_cpu_capacity(s);
    seen->memory_bytes = state_memory_total_bytes(s);
    seen->load[LOAD_CPU] = cpu_percent(s);
    seen->load[LOAD_WAIT] = 100 * rate_of(s, state_cpu_pressure(s));
    seen->load[LOAD_MEMORY] = state_metric(s, M_MEMORY_USED) ? state_value(s, M_MEMORY_USED) : NAN;
    VEC_EACH(series, s->series) {
        enum load_kind kind = series->known ? traffic_in(&series->spec) : LOAD_KINDS;

        if (kind != LOAD_KINDS)
            seen->load[kind] = fmax(seen->load[kind], 0) + rate_of(s, series);
    }
}

static double use_of(const struct state *s, const struct tally_entry *entry, enum use use)
{
    return entry->known & FIELD_BIT(use_fields[use]) ? per_second(s, (double)entry->used[use])
                                                     : NAN;
}

/* A direction in which nothing was ever seen to move is unknown, but the other still counts. */
static double both_ways(double in, double out)
{
    return isnan(in) || isnan(out) ? fmax(in, out) : in + out;
}

static void take_processes(struct seen_node *seen, const struct state *s,
                           const struct filter *filter)
{
    struct tally tally = {0};

    tally_sample(&tally, s, GROUP_PROCESS);
    VEC_EACH(entry, tally.entries) {
        const struct process *p = entry->latest;

        if (!filter_wants_user(filter, seen->node, p->version->uid))
            continue;
        int64_t state = entry->living ? p->values[PF_STATE] : 'X';
        struct seen_process process = {
            version_hold(p->version),
            node_user_name(seen->node, p->version->uid),
            (char)(state >= 'A' && state <= 'z' ? state : '-'),
            {use_of(s, entry, USE_CPU_US) / 1e4, use_of(s, entry, USE_WAIT_US) / 1e4,
             entry->living && process_knows(p, PF_RSS_KIB) ? 1024 * (double)entry->rss_kib : NAN,
             both_ways(use_of(s, entry, USE_READ_BYTES), use_of(s, entry, USE_WRITE_BYTES)),
             both_ways(use_of(s, entry, USE_RECEIVED_BYTES), use_of(s, entry, USE_SENT_BYTES))}};

        seen->living += entry->living > 0 && p->version->pid != EXITED_CHILDREN_PID;
        VEC_PUSH(seen->processes, process);
    }
    tally_free(&tally);
}

static const struct moment *next_sample(struct scan *scan)
{
    const struct moment *m = scan_next(scan);

    while (m && !batch_is_sample(m->batch))
        m = scan_next(scan);
    return m;
}

static int64_t covered_since_us(const struct moment *m)
{
    return m->utc_us - state_interval_us(m->state);
}

/* Takes the first sample from `from_us` on, unless all that it covers is after `utc_us`. */
static bool take_sample(struct seen_node *seen, struct recording *r, const struct filter *filter,
                        int64_t from_us, int64_t utc_us)
{
    struct scan *scan =
        scan_open(r, &(struct filter){.only_node = seen->node->name, .from_us = from_us});
    const struct moment *m = next_sample(scan);
    bool found = m && covered_since_us(m) <= utc_us;

    if (found) {
        take_node(seen, m->state);
        take_processes(seen, m->state, filter);
    }
    scan_close(scan);
    return found;
}

static const struct gap *gap_at(const struct recorded_node *node, int64_t utc_us)
{
    VEC_EACH(gap, node->gaps)
        if (gap->start_us < utc_us && utc_us < gap->end_us)
            return gap;
    return NULL;
}

snapshot snapshot_take(struct recording *r, const struct filter *filter, int64_t utc_us)
{
    snapshot nodes = {0};

    VEC_EACH(node, r->nodes) {
        if (!filter_wants_node(filter, *node))
            continue;
        struct seen_node seen = {.node = *node, .load = {NAN, NAN, NAN, NAN, NAN}};
        const struct gap *gap = gap_at(*node, utc_us);

        /* The sample after a node has stood still covers the whole gap, and tells nothing of it. */
        if (gap)
            seen.absence = gap->reason;
        else if (!take_sample(&seen, r, filter, utc_us, utc_us) &&
                 !take_sample(&seen, r, filter, utc_us - MOST_INTERVALS_LATE * r->interval_us,
                              utc_us))
            seen.absence = "no sample at this time";
        VEC_PUSH(nodes, seen);
    }
    return nodes;
}

void snapshot_free(snapshot *nodes)
{
    VEC_EACH(seen, *nodes) {
        VEC_EACH(process, seen->processes)
            version_release(process->version);
        VEC_FREE(seen->processes);
    }
    VEC_FREE(*nodes);
}

static bool tells_of_cpu(void *context, const struct series_spec *spec)
{
    (void)context;
    return strcmp(spec->name, metrics[M_CPU_USED].name) == 0 ||
           strcmp(spec->name, metrics[M_CPU_CAPACITY].name) == 0;
}

void snapshot_cpu_trail(struct recording *r, const struct recorded_node *node, int64_t utc_us,
                        double *percents, size_t count)
{
    int64_t at_us = utc_us - ((int64_t)count - 1) * r->interval_us;
    struct scan *scan = scan_open(r, &(struct filter){.only_node = node->name,
                                                      .from_us = at_us,
                                                      .without_processes = true,
                                                      .wants_series = tells_of_cpu});
    const struct moment *m = next_sample(scan);

    for (size_t i = 0; i < count; i++, at_us += r->interval_us) {
        while (m && m->utc_us < at_us)
            m = next_sample(scan);
        percents[i] =
            m && covered_since_us(m) <= at_us && !gap_at(node, at_us) ? cpu_percent(m->state) : NAN;
    }
    scan_close(scan);
}
