#include "diagnose/history.h"

#define HINDSIGHT_US (2 * SECOND) /* a burst is judged once the calm after it is known too */
#define MEMORY_US (10 * SECOND)

/* The least that is worth a booking in a second, by field; 0 for those that no detector reads. */
static const int64_t least_booked[PF_COUNT] = {
    [PF_CPU_US] = 1000,      [PF_WAIT_US] = 2000,  [PF_BLOCKED_US] = 1,    [PF_SYSTEM_MS] = 20,
    [PF_READ_BYTES] = 1,     [PF_WRITE_BYTES] = 1, [PF_MINOR_FAULTS] = 32, [PF_MAJOR_FAULTS] = 1,
    [PF_RECEIVED_BYTES] = 1, [PF_SENT_BYTES] = 1,  [PF_OUTPUT_KIB] = 1};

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
    h->ended_us[resource] += (double)(burst->end_us - burst->start_us);
}

static void take_tick(struct history *h, const struct state *s)
{
    if (saturation_feed(&h->saturation, s) == SATURATION_ENDED)
        note_burst(h, ON_CPU, &h->saturation.burst);
    if (stall_feed_cores(&h->stalls[ON_CPU], &h->saturation, s) == SATURATION_ENDED)
        note_burst(h, ON_CPU, &h->stalls[ON_CPU].burst);
    for (enum resource resource = ON_DISK; resource < RESOURCE_COUNT; resource++)
        if (stall_feed(&h->stalls[resource], (enum stall_kind)resource, s) == SATURATION_ENDED)
            note_burst(h, resource, &h->stalls[resource].burst);
}

static void book_processes(struct segment *segment, const struct moment *m,
                           const struct roster *roster)
{
    struct member *member = NULL;
    double parts_of_a_second =
        segment->ends_in_sample
            ? MAX((double)SECOND / (double)MAX(state_interval_us(m->state), 1), 1)
            : 1;

    VEC_EACH(change, m->batch->process_changes) {
        int64_t least = least_booked[change->field];

        if (change->op != CHANGE_ADD || least == 0)
            continue;
        if ((double)change->value * parts_of_a_second < (double)least || change->value <= 0) {
            segment->trifling_cpu_us += change->field == PF_CPU_US ? (double)change->value : 0;
            continue;
        }
        if (!member || member->version->id != change->id)
            member = roster_member(roster, state_process(m->state, change->id)->version);
        if (member)
            VEC_PUSH(segment->bookings,
                     (struct booking){member_hold(member), change->field, (double)change->value});
    }
}

static double busiest_bytes(const struct meters *meters, enum role role, const struct state *s)
{
    double most = 0;

    VEC_EACH(meter, meters->by_role[role])
        most = MAX(most,
                   (double)series_added(s, &s->series.items[(*meter)->spec.id]) * (*meter)->scale);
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
    book_processes(&segment, m, roster);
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
