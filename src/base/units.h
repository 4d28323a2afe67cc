/* Quantities as people type and read them. */
#pragma once

#include "base/err.h"

/* "90", "1.5s", "50ms", "10m", "1h30m", "2d". A bare number is seconds. */
bool parse_duration(const char *text, int64_t *us, struct err *e);
/* "500M", "1.5G", "64KiB". Multiples are of 1024; a bare number is bytes. */
bool parse_size(const char *text, int64_t *bytes, struct err *e);

/* Returned by value, to be used inside one expression: printf("%s", human_bytes(n).text). */
struct short_text {
    char text[48];
};

struct short_text human_bytes(double bytes);
struct short_text compact_bytes(double bytes); /* "1.5G" */
struct short_text human_seconds(double seconds);
/* Local time, as 03:12:45 or as 2026-12-25 03:12:45.250. */
struct short_text human_clock(int64_t utc_us);
struct short_text human_date(int64_t utc_us);
/* The shortest decimal that reads back as the same double. */
struct short_text exact_number(double value);

/* For a figure that is printed with up to two decimals. */
static inline const char *plural_of_cores(double cores)
{
    return cores > 0.995 && cores < 1.005 ? "" : "s";
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
