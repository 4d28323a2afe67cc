#include "tui/page.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static struct buf made_safe(const struct page *page, struct span text)
{
    struct buf safe = {0};
    size_t kept = 0;

    escape_for_terminal(&safe, text);
    if (page->has_utf8)
        return safe;
    for (size_t i = 0; i < safe.len; i++)
        if (!continues_character(safe.data[i]))
            safe.data[kept++] = (char)(safe.data[i] & 0x80 ? '?' : safe.data[i]);
    safe.len = kept;
    return safe;
}

static struct span front_that_fits(struct span safe, size_t columns)
{
    size_t len = 0;

    for (size_t used = 0; len < safe.len;) {
        size_t next = len + 1;

        while (next < safe.len && continues_character(safe.at[next]))
            next++;
        used += text_width((struct span){safe.at + len, next - len});
        if (used > columns)
            break;
        len = next;
    }
    return (struct span){safe.at, len};
}

static void append(struct page *page, struct span safe)
{
    struct line *line = &VEC_LAST(page->lines);
    struct span part = front_that_fits(safe, page->width - line->columns);

    buf_add_span(&line->text, part);
    line->columns += text_width(part);
}

static void pad(struct page *page, size_t columns)
{
    while (columns-- > 0)
        append(page, span_of(" "));
}

/* Returns the columns that it took. */
static size_t append_cut(struct page *page, struct span safe, size_t columns)
{
    struct span part = front_that_fits(safe, columns);
    bool is_cut = part.len < safe.len && columns > 0;

    part = is_cut ? front_that_fits(safe, columns - 1) : part;
    append(page, part);
    if (is_cut)
        append(page, span_of(page->has_utf8 ? "…" : "+"));
    return text_width(part) + is_cut;
}

void page_new_line(struct page *page, enum style style)
{
    VEC_PUSH(page->lines, (struct line){.style = style});
}

void page_add(struct page *page, const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&text, format, args);

    va_end(args);
    struct buf safe = made_safe(page, span_of(mem_checked(len < 0 ? NULL : text)));

    append_cut(page, buf_span(&safe), page->width - VEC_LAST(page->lines).columns);
    buf_free(&safe);
    free(text);
}

void page_add_left(struct page *page, size_t columns, const char *text)
{
    struct buf safe = made_safe(page, span_of(text));

    pad(page, columns - append_cut(page, buf_span(&safe), columns) + 1);
    buf_free(&safe);
}

void page_add_right(struct page *page, size_t columns, const char *text)
{
    size_t own = page_columns_of(page, text);

    pad(page, columns - MIN(own, columns));
    page_add_left(page, own, text);
}

void page_add_wrapped(struct page *page, enum style style, size_t most_lines, const char *text)
{
    struct buf safe = made_safe(page, span_of(text));

    for (struct span rest = buf_span(&safe); rest.len > 0 && most_lines > 0; most_lines--) {
        struct span part = most_lines > 1 ? front_that_fits(rest, page->width) : rest;
        const char *space = part.len < rest.len ? memrchr(part.at, ' ', part.len + 1) : NULL;

        part.len = space && space > part.at ? (size_t)(space - part.at) : part.len;
        page_new_line(page, style);
        append_cut(page, part, page->width);
        rest = span_trim(span_skip(rest, part.len));
    }
    buf_free(&safe);
}

void page_set_height(struct page *page, size_t lines)
{
    while (page->lines.count > lines)
        buf_free(&page->lines.items[--page->lines.count].text);
    while (page->lines.count < lines)
        page_new_line(page, STYLE_PLAIN);
}

size_t page_columns_of(const struct page *page, const char *text)
{
    struct buf safe = made_safe(page, span_of(text));
    size_t columns = text_width(buf_span(&safe));

    buf_free(&safe);
    return columns;
}

void page_free(struct page *page)
{
    page_set_height(page, 0);
    VEC_FREE(page->lines);
}
