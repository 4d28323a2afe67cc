/* `top -b`. */
#include <stdio.h>

#include "base/clock.h"
#include "tui/top.h"

#define POLL_US (100 * MILLISECOND)

enum { WIDTH = 160 };

static bool print_page(struct top *top, size_t most_rows)
{
    /* ASCII, so that it reads the same in any log or mail. */
    struct page page = {.width = WIDTH};

    top_lay_out_text(top, &page, most_rows);
    VEC_EACH(line, page.lines) {
        while (line->text.len > 0 && line->text.data[line->text.len - 1] == ' ')
            line->text.len--;
        puts(buf_text(&line->text));
    }
    page_free(&page);
    return puts("") >= 0 && fflush(stdout) == 0;
}

/* False if the recording ends before it has that moment. */
static bool await_moment(struct top *top, int64_t utc_us)
{
    struct player *p = &top->player;

    while (p->last_us < utc_us || (!player_has_samples(p) && player_is_live(p))) {
        if (!player_is_live(p))
            return false;
        struct timespec pause = clock_timespec(POLL_US);

        nanosleep(&pause, NULL);
        player_advance(p);
    }
    return true;
}

void top_run_as_text(struct top *top, size_t most_pages, size_t most_rows)
{
    struct player *p = &top->player;

    await_moment(top, 0);
    notices_await(&top->notices);
    for (size_t pages = 1; print_page(top, most_rows) && pages < most_pages; pages++) {
        int64_t next_us = p->at_us + p->recording->interval_us;

        if (!await_moment(top, next_us))
            return;
        player_seek(p, next_us);
        notices_advance(&top->notices);
    }
}
