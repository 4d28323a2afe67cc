/* Reads what buf_put_* wrote, from bytes that nobody vouches for. Failure sticks: check `bad`
 * once per record, and before a decoded value sizes or indexes anything. */
#pragma once

#include "base/span.h"

struct cursor {
    const char *at;
    size_t left;
    bool bad;
};

static inline struct cursor cursor_over(struct span bytes)
{
    return (struct cursor){bytes.at, bytes.len, false};
}

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE uint64_t cursor_unsigned(struct cursor *c)
{
    uint64_t value = 0;

    /* Most take one byte or two, and which it is cannot be predicted, so there is no branch on it.
     */
    if (__builtin_expect(c->left >= 2 && (c->at[0] & c->at[1] & 0x80) == 0, 1)) {
        uint64_t first = (uint8_t)c->at[0], second = (uint8_t)c->at[1], more = first >> 7;

        c->at += 1 + more;
        c->left -= 1 + more;
        return (first & 0x7f) | ((second << 7) & -more);
    }
    for (unsigned shift = 0; shift < 64 && c->left > 0; shift += 7) {
        uint8_t byte = (uint8_t)*c->at++;

        c->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    c->bad = true;
    return 0;
}

/* The same, and faster where nearly all take one byte: the next need not wait for this one's size.
 */
static ALWAYS_INLINE uint64_t cursor_small(struct cursor *c)
{
    if (__builtin_expect(c->left == 0 || (*c->at & 0x80), 0))
        return cursor_unsigned(c);
    c->left--;
    return (uint8_t)*c->at++;
}

static inline int64_t unfold_sign(uint64_t folded)
{
    return (int64_t)((folded >> 1) ^ -(folded & 1));
}

static ALWAYS_INLINE int64_t cursor_signed(struct cursor *c)
{
    return unfold_sign(cursor_unsigned(c));
}

/* An unsigned value that must not exceed `most`. */
static inline uint64_t cursor_bounded(struct cursor *c, uint64_t most)
{
    uint64_t value = cursor_small(c);

    c->bad |= value > most;
    return c->bad ? 0 : value;
}

static inline struct span cursor_bytes(struct cursor *c, uint64_t count)
{
    c->bad |= count > c->left;
    if (c->bad || count == 0)
        return (struct span){"", 0};
    struct span bytes = {c->at, count};

    c->at += count;
    c->left -= count;
    return bytes;
}

static inline struct span cursor_span(struct cursor *c)
{
    return cursor_bytes(c, cursor_unsigned(c));
}
