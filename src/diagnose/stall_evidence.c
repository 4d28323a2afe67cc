#include "diagnose/stall_evidence.h"

#define LEAST_TRAFFIC (16.0 * 1024 / SECOND)

#define LONGEST_TAIL_US (200 * MILLISECOND)
/* Whoever pushes pages out does so before their owner misses them. */
#define MEMORY_LEAD_US (500 * MILLISECOND)
#define LEAST_BESIDE_REREADING 0.1
#define STARTING_US SECOND
#define SHARE_OF_DEVICES 0.4
#define SHORTEST_CALM_US (200.0 * MILLISECOND)

/* At a limit, a process takes page after page without growing, so faults are the measure. */
static void book_memory(const struct segment *s, struct ledger *into)
{
    segment_book(s, PF_MINOR_FAULTS, PAGE_BYTES, into);
    segment_book(s, PF_WRITE_BYTES, 1, into); /* file cache is memory too */
    segment_book(s, PF_READ_BYTES, 1, into);
}

static void book_bytes(const struct segment *s, enum resource resource, struct ledger *into)
{
    if (resource == ON_MEMORY) {
        book_memory(s, into);
        return;
    }
    /* Whoever sends fills the link, if both ends are here. */
    segment_book(s, resource == ON_DISK ? PF_WRITE_BYTES : PF_SENT_BYTES, 1, into);
    segment_book(s, resource == ON_DISK ? PF_READ_BYTES : PF_RECEIVED_BYTES,
                 resource == ON_DISK ? 1 : 0.9, into);
}

/* The reading that a burst's end sets off comes a tick later, and holds the last of it. */
static bool is_inside(const struct segment *s, const struct burst *burst)
{
    return segment_overlap_us(s, burst) > 0 || (!s->ends_in_sample && s->end_us > burst->end_us &&
                                                s->start_us - burst->end_us < SHORTEST_TICK_US &&
                                                s->end_us - s->start_us < LONGEST_TAIL_US);
}

static bool is_calm(const struct segment *s, const burst_list *all)
{
    VEC_EACH(burst, *all)
        if (is_inside(s, burst))
            return false;
    return true;
}

/* Devices are compared over whole samples, since those are all that they always have. */
static void compare_with_devices(const struct history *h, enum resource resource,
                                 const struct burst *burst, struct stall_evidence *e)
{
    struct ledger bytes = {0};
    double devices = 0, read_again = 0;
    bool is_missed = false;

    VEC_EACH(s, h->segments) {
        if (s->ends_in_sample && s->end_us <= burst->start_us) {
            ledger_free(&bytes);
            continue;
        }
        book_bytes(s, resource, &bytes);
        devices += s->device_bytes[resource];
        read_again += s->device_bytes[ON_MEMORY];
        /* A program that starts reads its code in, however long ago that was pushed out. */
        VEC_EACH(booking, s->bookings)
            is_missed |= booking->field == PF_MAJOR_FAULTS &&
                         booking->member->began_us < burst->start_us - STARTING_US;
        if (s->ends_in_sample && s->end_us >= burst->end_us)
            break;
    }
    e->explains_devices = e->top.leader && ledger_share(&bytes, e->top.leader->program).amount >=
                                               SHARE_OF_DEVICES * devices;
    e->is_paging =
        resource == ON_DISK && is_missed && devices > 0 && read_again >= SHARE_OF_DEVICES * devices;
    ledger_free(&bytes);
}

struct stall_evidence stall_evidence_for(const struct history *h, enum resource resource,
                                         const struct burst *burst)
{
    struct stall_evidence e = {0};
    struct ledger inside = {0}, calm = {0}, major_faults = {0}, reread = {0};
    struct burst reach = *burst;
    double inside_us = 0, calm_us = 0;

    reach.start_us -= resource == ON_MEMORY ? MEMORY_LEAD_US : 0;
    VEC_EACH(s, h->segments) {
        if (is_inside(s, &reach)) {
            segment_book(s, PF_MAJOR_FAULTS, 1, &major_faults);
            inside_us += (double)(s->end_us - s->start_us);
            book_bytes(s, resource, &inside);
            /* A look stands for the time since the one before, of which only a part was the
             * burst's. */
            VEC_EACH(booking, s->bookings)
                if (booking->field == PF_BLOCKED_US)
                    ledger_add(&e.blocked_us, booking->member,
                               CLAMP((double)segment_overlap_us(s, burst), 0, booking->amount));
        } else if (is_calm(s, &h->bursts[resource])) {
            calm_us += (double)(s->end_us - s->start_us);
            book_bytes(s, resource, &calm);
        }
    }
    LEDGER_EACH(account, inside) {
        double usual =
            calm_us >= SHORTEST_CALM_US ? ledger_get(&calm, account->member) / calm_us : 0;

        /* One that reads its pages back in is a victim, unless nobody else took any. */
        bool rereads = resource == ON_MEMORY && ledger_get(&major_faults, account->member) > 0;

        if (account->amount > usual * inside_us)
            ledger_add(rereads ? &reread : &e.excess_bytes, account->member,
                       account->amount - usual * inside_us);
    }
    e.is_only_rereading =
        ledger_total(&e.excess_bytes) < LEAST_BESIDE_REREADING * ledger_total(&reread);
    if (e.is_only_rereading)
        ledger_merge(&e.excess_bytes, &reread);
    e.top = ledger_top_share(&e.excess_bytes);
    compare_with_devices(h, resource, burst, &e);
    /* Nobody is blocked on a full link, but they get less through. */
    LEDGER_EACH(account, calm) {
        double usual =
            resource == ON_NETWORK && calm_us >= SHORTEST_CALM_US ? account->amount / calm_us : 0;
        double shortfall = usual >= LEAST_TRAFFIC
                               ? 1 - ledger_get(&inside, account->member) / (usual * inside_us)
                               : 0;

        if (shortfall > 0)
            ledger_add(&e.blocked_us, account->member,
                       shortfall * (double)(burst->end_us - burst->start_us));
    }
    ledger_free(&inside);
    ledger_free(&calm);
    ledger_free(&major_faults);
    ledger_free(&reread);
    return e;
}

void stall_evidence_free(struct stall_evidence *e)
{
    ledger_free(&e->excess_bytes);
    ledger_free(&e->blocked_us);
}
