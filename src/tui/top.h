/* What `top` shows, and the two ways to show it. */
#pragma once

#include "diagnose/notices.h"
#include "tui/page.h"
#include "tui/player.h"
#include "tui/rows.h"

struct top {
    const char *title;
    struct player player;
    struct notices notices;
    struct choice choice;

    /* The rest is for a terminal. */
    size_t selected, scrolled, page_rows; /* places in the pane's list */
    uint64_t selected_key; /* unless 0, the selection stays with this row as the order changes */
    size_t next_finding;
    bool is_typing, shows_help;
};

/* Keys that are no characters. */
enum key {
    PRESS_UP = 0x200,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_BACKSPACE,
    PRESS_ESCAPE,
};

/* Takes one of those, or a byte. False if it is the one to quit. */
bool top_press(struct top *top, int key);
/* Fills an empty page with exactly `height` lines. */
void top_lay_out_screen(struct top *top, struct page *page, size_t height);
/* The same without keys or a selection, and as long as the rows need. */
void top_lay_out_text(struct top *top, struct page *page, size_t most_rows);

/* Runs until the user ends it. False if there is no terminal that will do. */
bool top_run_on_terminal(struct top *top, struct err *e);
/* Prints one page for each sample, until the recording ends or `most_pages` are out. */
void top_run_as_text(struct top *top, size_t most_pages, size_t most_rows);
