/* Rows as lines, under their heading. */
#pragma once

#include "tui/page.h"
#include "tui/player.h"
#include "tui/rows.h"

/* The part of a list that is on the screen. */
struct viewport {
    size_t first, count;
    size_t selected; /* a place in the list; SIZE_MAX for none */
};

void table_add(struct page *page, const row_list *rows, struct viewport shown, enum pane pane,
               const struct choice *choice, const struct player *player);
