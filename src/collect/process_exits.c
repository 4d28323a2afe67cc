/* A process that ends between two looks takes its last CPU time with it. Whoever waits for it
 * inherits its total, so what the waiter gained and no one was booked for is handed back. */
#include "base/clock.h"
#include "collect/tracked.h"

enum { MOST_GENERATIONS = 64 };

static struct tracked *parent_of(const struct processes *ps, const struct tracked *t)
{
    return t->process ? map_get(&ps->by_pid, (uint64_t)t->process->version->ppid) : NULL;
}

static struct tracked *waiter_for(const struct processes *ps, const struct tracked *t)
{
    struct tracked *ancestor = parent_of(ps, t);

    for (int i = 0; i < MOST_GENERATIONS && ancestor && ancestor->gone_us; i++)
        ancestor = parent_of(ps, ancestor);
    return ancestor && !ancestor->gone_us ? ancestor : NULL;
}

void exits_prepare(struct processes *ps)
{
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each, *other = t->gone_us ? waiter_for(ps, t) : parent_of(ps, t);

        if (other && t->gone_us && !t->credited) {
            t->credited = true;
            other->due = true;
            other->unexplained_us -= t->clock_ns / 1000 + t->children_us;
            for (int i = 0; i < 2; i++)
                other->children_io_bytes[i] += t->io_bytes[i];
        } else if (other && other->gone_us && !t->gone_us) {
            t->due = true; /* it has a new parent, without having run */
        }
    }
}

static void book_last_use(const struct processes *ps, struct tracked *t, struct editor *ed)
{
    struct tracked *waiter = waiter_for(ps, t);
    int64_t last_us = 0;

    if (waiter && ps->has_clocks && !process_is_zombie(t->process)) {
        /* If processes came and went unseen, the waiter's gain may be theirs. Then this one gets
         * no more than its last known pace, unless it was read just a tick ago. */
        bool trusted = t->followed || (ps->unseen_pids <= 0 && !ps->hides_last_pid);
        double cores = trusted ? (double)MAX(t->process->values[PF_THREADS], 1) : 0;
        double could_us = (double)(t->gone_us - t->clock_read_us) * MAX(cores, t->cores * 1.1);

        last_us = CLAMP(waiter->unexplained_us, 0, (int64_t)could_us);
        waiter->unexplained_us -= last_us;
    }
    edit_field(ed, t->process, PF_CPU_US, t->clock_ns / 1000 + last_us, t->born_in_view);
    edit_exit(ed, t->process, t->gone_us);
}

void exits_settle(struct processes *ps, struct editor *ed)
{
    size_t kept = 0;

    if (ps->any_gone) /* again, for those that went while the others were read */
        exits_prepare(ps);

    for (size_t i = 0; ps->any_gone && i < ps->all.count; i++)
        if (ps->all.items[i]->gone_us && ps->all.items[i]->process)
            book_last_use(ps, ps->all.items[i], ed);
    VEC_EACH(each, ps->all) {
        struct tracked *t = *each;

        if (!t->gone_us) {
            t->unexplained_us = 0;
            ps->all.items[kept++] = t;
            continue;
        }
        if (map_get(&ps->by_pid, (uint64_t)t->pid) == t)
            map_remove(&ps->by_pid, (uint64_t)t->pid);
        tracked_free(ps, t);
    }
    ps->all.count = kept;
    ps->any_gone = false;
    ps->unseen_pids = 0;
}
