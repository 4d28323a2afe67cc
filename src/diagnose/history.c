#include "diagnose/history.h"

#define HINDSIGHT_US (2 * SECOND) /* a burst is judged once the calm after it is known too */
#define MEMORY_US (10 * SECOND)

/* The least that is worth a booking in a second, by field; 0 for those that no detector reads. */
static const int64_t least_booked[PF_COUNT] = {
    [PF_CPU_US] = 1000,      [PF_WAIT_US] = 2000,  [PF_BLOCKED_US] = 1,     [PF_SYSTEM_MS] = 20,
    [PF_READ_BYTES] = 1,     [PF_WRITE_BYTES] = 1, [PF_MINOR_FAULTS] = 256, [PF_MAJOR_FAULTS] = 1,
    [PF_RECEIVED_BYTES] = 1, [PF_SENT_BYTES] = 1,  [PF_OUTPUT_KIB] = 1};

/* Hundreds of processes tick over on any node. They are booked only if they add up to this. */
#define NOTABLE_CORES 0.3

static void empty(struct segment *s)
{
    VEC_EACH(booking, s->bookings)
        member_release(booking->member);
    s->bookings.count = 0;
}

/* Returns an empty segment, with the memory of a forgotten one if there was any. */
static struct segment forget_before(struct history *h, int64_t before_us)
{
    struct segment spare = {0};
    size_t old = 0;

    for (; old < h->segments.count && h->segments.items[old].end_us < before_us; old++) {
        empty(&h->segments.items[old]);
        VEC_FREE(spare.bookings);
        spare.bookings = h->segments.items[old].bookings;
    }
    VEC_DROP_FRONT(h->segments, old);
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        for (old = 0;
             old < h->judged[resource] && h->bursts[resource].items[old].end_us < before_us;)
            old++;
        VEC_DROP_FRONT(h->bursts[resource], old);
        h->judged[resource] -= old;
    }
    return spare;
}

void history_free(struct history *h)
{
    free(forget_before(h, INT64_MAX).bookings.items);
    VEC_FREE(h->segments);
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        VEC_FREE(h->bursts[resource]);
    *h = (struct history){0};
}

static void note_burst(struct history *h, enum resource resource, const struct burst *burst)
{
    VEC_PUSH(h->bursts[resource], *burst);
    /* Without pressure files, lasting contention can read as one long burst after another. */
    if (burst->end_us - burst->start_us < SECOND)
        h->ended_us[resource] += (double)(burst->end_us - burst->start_us);
}

static void take_cpu_tick(struct history *h, const struct state *s)
{
    if (quiet_tick_pass(&h->saturation, &h->stalls[ON_CPU], s, h->cores))
        return;
    if (saturation_feed(&h->saturation, s) == SATURATION_ENDED)
        note_burst(h, ON_CPU, &h->saturation.burst);
    if (stall_feed_cores(&h->stalls[ON_CPU], &h->saturation, s) == SATURATION_ENDED)
        note_burst(h, ON_CPU, &h->stalls[ON_CPU].burst);
}

static void take_tick(struct history *h, const struct state *s)
{
    take_cpu_tick(h, s);
    for (enum resource resource = ON_DISK; resource < RESOURCE_COUNT; resource++)
        if (stall_feed(&h->stalls[resource], (enum stall_kind)resource, s) == SATURATION_ENDED)
            note_burst(h, resource, &h->stalls[resource].burst);
}

static void book(struct segment *segment, const struct change *change, const struct moment *m,
                 const struct roster *roster)
{
    struct member *member = segment->bookings.count ? VEC_LAST(segment->bookings).member : NULL;

    if (!member || member->version->id != change->id) {
        const struct process *p = state_process(m->state, change->id);

        member = p ? roster_member(roster, p->version) : NULL;
    }
    if (member)
        VEC_PUSH(segment->bookings,
                 (struct booking){member_hold(member), change->field, (double)change->value});
}

static void book_processes(struct history *h, struct segment *segment, const struct moment *m,
                           const struct roster *roster)
{
    double interval_us = (double)MAX(state_interval_us(m->state), 1);
    double part = segment->ends_in_sample ? MIN(interval_us / SECOND, 1) : 1;
    int64_t least[2][PF_COUNT], booked_us = 0, small_us = 0, all_us = 0;

    for (int field = 0; field < PF_COUNT; field++)
        least[0][field] = least[1][field] =
            least_booked[field] ? (int64_t)((double)least_booked[field] * part) + (part < 1)
                                : INT64_MAX;
    if (h->ticking_cores < NOTABLE_CORES && segment->ends_in_sample && !h->saturation.active)
        least[1][PF_CPU_US] = least[1][PF_WAIT_US] = (int64_t)(TICKING_OVER_US * part) + 1;
    /* This is a replay's hottest loop, so the sums are taken without branches. */
    VEC_EACH(change, m->batch->process_changes) {
        int64_t added = change->value & -(int64_t)(change->op == CHANGE_ADD);
        int64_t cpu_us = added & INT32_MAX & -(int64_t)(change->field == PF_CPU_US);

        all_us += cpu_us;
        small_us += cpu_us & -(int64_t)(cpu_us < TICKING_OVER_US);
        if (added >= least[change->id <= h->last_old_id][change->field]) {
            booked_us += cpu_us;
            book(segment, change, m, roster);
        }
    }
    segment->trifling_cpu_us = (double)(all_us - booked_us);
    if (!segment->ends_in_sample)
        return;
    h->ticking_cores = (double)small_us / interval_us;
    if (m->state->processes.count > 0)
        h->last_old_id = VEC_LAST(m->state->processes)->version->id;
}

static double busiest_bytes(const struct meters *meters, enum role role, const struct state *s)
{
    double most = 0;

    VEC_EACH(meter, meters->by_role[role])
        most = MAX(most, meter_just_added(*meter, s));
    return most;
}

void history_feed(struct history *h, const struct moment *m, const struct roster *roster,
                  const struct meters *meters)
{
    if (m->after_break || m->batch->kind == BATCH_SUMMARY) {
        history_free(h);
        h->saturation.under_quota = node_fact_is(m->node, FACT_CPU_QUOTA, "yes");
    }
    if (m->batch->kind == BATCH_FAST) {
        take_tick(h, m->state);
        return;
    }
    /* Not by this batch's time, which after a long interval would take a burst's own segments. */
    struct segment segment = forget_before(h, h->observed_us - MEMORY_US);

    segment.start_us = h->observed_us ? h->observed_us : m->state->interval_start_us;
    segment.end_us = h->observed_us = m->batch->time_us;
    segment.ends_in_sample = batch_is_sample(m->batch);
    h->cores = h->saturation.under_quota ? 0 : state_cpu_capacity(m->state);
    book_processes(h, &segment, m, roster);
    segment.device_bytes[ON_DISK] = busiest_bytes(meters, ROLE_DISK_BYTES, m->state);
    segment.device_bytes[ON_MEMORY] = PAGE_BYTES * busiest_bytes(meters, ROLE_REFAULTS, m->state);
    segment.device_bytes[ON_NETWORK] = busiest_bytes(meters, ROLE_NETWORK_BYTES, m->state);
    VEC_PUSH(h->segments, segment);
}

const struct burst *history_next_burst(struct history *h, enum resource resource, bool at_end)
{
    if (h->judged[resource] == h->bursts[resource].count)
        return NULL;
    const struct burst *next = &h->bursts[resource].items[h->judged[resource]];
    /* One that is under way is not yet known to be a burst, and would count as calm. */
    bool unsettled = h->stalls[resource].active || (resource == ON_CPU && h->saturation.active);

    if (!at_end && next->end_us > h->observed_us - (unsettled ? 2 : 1) * HINDSIGHT_US)
        return NULL;
    h->judged[resource]++;
    return next;
}

void segment_book(const struct segment *s, enum process_field field, double weight,
                  struct ledger *into)
{
    VEC_EACH(booking, s->bookings)
        if (booking->field == field)
            ledger_add(into, booking->member, weight * booking->amount);
}
