#include "cluster/clock_sync.h"

#include "base/clock.h"

#define GOOD_ENOUGH_US (MILLISECOND / 2)

enum { FEWEST_PINGS = 3, USUAL_PINGS = 8, MOST_PINGS = 200 };

void clock_sync_sent(struct clock_sync *sync, int64_t now_us)
{
    sync->sent_us = now_us;
    if (sync->answers == 0)
        sync->round_start_us = now_us;
}

bool clock_sync_answered(struct clock_sync *sync, int64_t now_us, int64_t boot_us, int64_t step_us,
                         struct clock_reading *reading)
{
    int64_t low_us = sync->sent_us - boot_us - step_us, high_us = now_us - boot_us;
    bool agrees = sync->answers > 0 && low_us <= sync->high_us && high_us >= sync->low_us;

    sync->low_us = agrees ? MAX(sync->low_us, low_us) : low_us;
    sync->high_us = agrees ? MIN(sync->high_us, high_us) : high_us;
    sync->sent_us = 0;
    sync->answers++;
    *reading = (struct clock_reading){boot_us, (sync->low_us + sync->high_us) / 2,
                                      (sync->high_us - sync->low_us + 1) / 2};
    /* A coarse clock tells its exact time only at the moment when it steps. */
    bool saw_steps = now_us - sync->round_start_us >= 2 * step_us;

    if (!(sync->answers >= FEWEST_PINGS && reading->error_us <= GOOD_ENOUGH_US) &&
        !(sync->answers >= USUAL_PINGS && saw_steps) && sync->answers < MOST_PINGS)
        return false;
    /* Often at first, when starting up keeps both ends busy; then each minute. */
    sync->pause_us = CLAMP(2 * sync->pause_us, SECOND, MINUTE);
    sync->next_round_us = now_us + sync->pause_us;
    sync->answers = 0;
    return true;
}
