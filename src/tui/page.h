/* Lines that are safe for a terminal and no wider than it, whatever text goes into them. */
#pragma once

#include "base/buf.h"

enum style { STYLE_PLAIN, STYLE_TITLE, STYLE_HEADING, STYLE_SELECTED, STYLE_WARNING, STYLE_FAINT };

struct line {
    struct buf text;
    size_t columns;
    enum style style;
};

struct page {
    size_t width;
    bool has_utf8; /* without it, other characters become question marks */
    VEC(struct line) lines;
};

void page_new_line(struct page *page, enum style style);
/* These add to the last line, as far as it has room. */
void page_add(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
/* Cut or padded to `columns`, and followed by a space. */
void page_add_left(struct page *page, size_t columns, const char *text);
void page_add_right(struct page *page, size_t columns, const char *text);
/* New lines, broken between words. The last of `most_lines` is cut. */
void page_add_wrapped(struct page *page, enum style style, size_t most_lines, const char *text);
/* Adds empty lines, or drops some. */
void page_set_height(struct page *page, size_t lines);
size_t page_columns_of(const struct page *page, const char *text);
void page_free(struct page *page);
