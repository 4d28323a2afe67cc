#include "base/name_ranges.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/buf.h"

enum { MOST_DIGITS = 18 };

struct range {
    int64_t first, last;
    int width;
};

static bool take_number(struct span *rest, int64_t *number, int *width)
{
    size_t len = 0;

    while (len < rest->len && isdigit((unsigned char)rest->at[len]))
        len++;
    *width = (int)MIN(len, MOST_DIGITS);
    return len > 0 && len <= MOST_DIGITS && span_integer(rest, number);
}

static bool parse_range(struct span text, struct range *range, struct err *e)
{
    struct span rest = span_trim(text);
    int last_width;

    *range = (struct range){0};
    bool ok = take_number(&rest, &range->first, &range->width);

    range->last = range->first;
    if (ok && span_starts(span_trim(rest), "-")) {
        rest = span_trim(span_skip(span_trim(rest), 1));
        ok = take_number(&rest, &range->last, &last_width);
    }
    if (!ok || rest.len > 0)
        return err_set(e, "[%.*s] is not a number or a range such as [1-4]", SPAN_ARG(text));
    return range->first <= range->last ||
           err_set(e, "the range [%.*s] runs backwards", SPAN_ARG(text));
}

/* Replaces each of `names` by its combinations with the numbers in `ranges`. */
static bool multiply(text_list *names, struct span ranges, size_t room, struct err *e)
{
    text_list product = {0};
    struct span text;
    struct range range;
    bool ok = ranges.len > 0 || err_set(e, "there is nothing between [ and ]");

    for (size_t i = 0; ok && i < names->count; i++) {
        for (struct span rest = ranges; ok && span_split(&rest, ',', &text);) {
            ok = parse_range(text, &range, e) &&
                 ((uint64_t)(range.last - range.first) < room - product.count ||
                  err_set(e, "that is more than the limit of %d hosts", NAME_LIMIT));
            for (int64_t n = range.first; ok && n <= range.last; n++)
                VEC_PUSH(product, mem_format("%s%0*" PRId64, names->items[i], range.width, n));
        }
    }
    text_list_free(names);
    *names = product;
    return ok;
}

static void append_to_all(text_list *names, struct span text)
{
    VEC_EACH(name, *names) {
        char *longer = mem_format("%s%.*s", *name, SPAN_ARG(text));

        free(*name);
        *name = longer;
    }
}

static bool expand_pattern(struct span rest, text_list *names, struct err *e)
{
    text_list made = {0};
    bool ok = (rest.len <= 65536 && names->count < NAME_LIMIT) ||
              err_set(e, "that is more than the limit of %d hosts", NAME_LIMIT);

    text_list_add(&made, "");
    while (ok && rest.len > 0 && made.count > 0) {
        const char *open = memchr(rest.at, '[', rest.len), *close = memchr(rest.at, ']', rest.len);
        struct span plain = {rest.at, open ? (size_t)(open - rest.at) : rest.len};

        if (!open != !close || close < open) {
            ok = err_set(e, "its brackets do not match");
            break;
        }
        struct span inside = open ? (struct span){open + 1, (size_t)(close - open) - 1} : NO_SPAN;
        size_t taken = open ? plain.len + inside.len + 2 : plain.len;
        bool is_range = open && !memchr(inside.at, ':', inside.len);

        plain.len = is_range ? plain.len : taken;
        ok = strlen(VEC_LAST(made)) + plain.len <= NAME_LIMIT_BYTES ||
             err_set(e, "a name is longer than %d bytes", NAME_LIMIT_BYTES);
        if (ok)
            append_to_all(&made, plain);
        ok = ok && (!is_range || multiply(&made, inside, NAME_LIMIT - names->count, e));
        rest = span_skip(rest, taken);
    }
    for (size_t i = 0; ok && i < made.count; i++)
        text_list_add(names, made.items[i]);
    text_list_free(&made);
    return ok;
}

bool expand_names(struct span list, text_list *names, struct err *e)
{
    while (list.len > 0) {
        size_t len = 0;

        for (bool inside = false; len < list.len; len++) {
            char c = list.at[len];

            if (!inside && (c == ',' || isspace((unsigned char)c)))
                break;
            inside = c == '[' || (inside && c != ']');
        }
        if (len > 0 && !expand_pattern((struct span){list.at, len}, names, e))
            return err_set(e, "'%.*s': %s", (int)MIN(len, 80), list.at, e->text);
        list = span_skip(list, len + 1);
    }
    return true;
}

struct numbered {
    struct span stem, digits;
    int64_t number;
};

static struct numbered split_number(const char *name)
{
    struct numbered n = {.stem = span_of(name)};

    while (n.stem.len > 0 && strlen(name) - n.stem.len < MOST_DIGITS &&
           isdigit((unsigned char)name[n.stem.len - 1]))
        n.stem.len--;
    n.digits = span_of(strchr(name, ':') ? "" : name + n.stem.len);
    n.number = strtoll(n.digits.at, NULL, 10);
    return n;
}

static bool follows(const struct numbered *a, const struct numbered *b)
{
    return b->number == a->number + 1 && (a->digits.len == b->digits.len || *b->digits.at != '0') &&
           a->digits.len <= b->digits.len;
}

char *fold_names(const text_list *names)
{
    struct buf out = {0};

    for (size_t first = 0, end; first < names->count; first = end) {
        struct numbered head = split_number(names->items[first]), before = head;

        for (end = first + 1; head.digits.len > 0 && end < names->count; end++) {
            struct numbered next = split_number(names->items[end]);

            if (next.digits.len == 0 || !span_equal(next.stem, head.stem))
                break;
        }
        buf_add_text(&out, first ? "," : "");
        if (end == first + 1) {
            buf_add_text(&out, names->items[first]);
            continue;
        }
        buf_printf(&out, "%.*s[%s", SPAN_ARG(head.stem), head.digits.at);
        for (size_t i = first + 1; i < end; i++) {
            struct numbered now = split_number(names->items[i]);
            struct numbered next = split_number(names->items[MIN(i + 1, end - 1)]);

            if (!follows(&before, &now) || !follows(&now, &next))
                buf_printf(&out, "%c%s", follows(&before, &now) ? '-' : ',', now.digits.at);
            before = now;
        }
        buf_add_byte(&out, ']');
    }
    return buf_take(&out);
}
