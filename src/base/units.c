#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"

struct suffix {
    const char *names; /* alternatives, separated by spaces */
    double factor;
};

static const struct suffix duration_suffixes[] = {
    {"us", 1},
    {"ms", 1e3},
    {"s sec secs second seconds", 1e6},
    {"m min mins minute minutes", 60e6},
    {"h hour hours", 3600e6},
    {"d day days", 86400e6},
    {NULL, 1e6},
};

static const struct suffix size_suffixes[] = {
    {"b", 1},
    {"k kb kib", 0x1p10},
    {"m mb mib", 0x1p20},
    {"g gb gib", 0x1p30},
    {"t tb tib", 0x1p40},
    {NULL, 1},
};

static bool has_name(const char *names, const char *name, size_t len)
{
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t name_len = strcspn(at, " ");

        if (name_len == len && strncasecmp(at, name, len) == 0)
            return true;
        at += name_len;
    }
    return false;
}

/* Sums terms such as "1h" and "30m". Only a term that stands alone may lack its unit. */
static bool parse_terms(const char *text, const struct suffix *suffixes, int64_t *total)
{
    const char *at = text + strspn(text, " ");
    double sum = 0;

    for (int terms = 0; *at || terms == 0; terms++) {
        char *end;
        double number = strtod(at, &end);

        if (end == at || (size_t)(end - at) != strspn(at, "0123456789."))
            return false;
        at = end + strspn(end, " ");
        size_t len = strcspn(at, "0123456789. ");
        const struct suffix *unit = suffixes;

        while (unit->names && !has_name(unit->names, at, len))
            unit++;
        if (!unit->names && (len > 0 || terms > 0 || *at))
            return false;
        sum += number * unit->factor;
        at += len + strspn(at + len, " ");
    }
    if (sum >= (double)TIME_LIMIT_US)
        return false;
    *total = llround(sum);
    return true;
}

bool parse_duration(const char *text, int64_t *us, struct err *e)
{
    return parse_terms(text, duration_suffixes, us) ||
           err_set(e, "'%s' is not a duration; write it like 50ms, 90s, 10m or 1h30m", text);
}

bool parse_size(const char *text, int64_t *bytes, struct err *e)
{
    return parse_terms(text, size_suffixes, bytes) ||
           err_set(e, "'%s' is not a size; write it like 500M or 2G", text);
}

struct short_text human_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct short_text out;
    size_t unit = 0;

    for (; fabs(bytes) >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0 && fabs(bytes) < 99.95, bytes,
             units[unit]);
    return out;
}

struct short_text compact_bytes(double bytes)
{
    struct short_text out;
    size_t unit = 0;

    for (; fabs(bytes) >= 999.5 && unit < 5; unit++)
        bytes /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f%.*s", unit > 0 && fabs(bytes) < 9.95, bytes,
             unit > 0, &" KMGTP"[unit]);
    return out;
}

struct short_text human_seconds(double seconds)
{
    struct short_text out;
    double size = fabs(seconds), whole = round(size);
    const char *sign = seconds < 0 ? "-" : "";

    if (size == 0)
        snprintf(out.text, sizeof(out.text), "0 s");
    else if (size < 0.4995)
        snprintf(out.text, sizeof(out.text), "%.*f ms", size < 0.00995, seconds * 1000);
    else if (size < 99.95)
        snprintf(out.text, sizeof(out.text), "%.1f s", seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof(out.text), "%s%.0f min %02.0f s", sign, floor(whole / 60),
                 fmod(whole, 60));
    else
        snprintf(out.text, sizeof(out.text), "%s%.0f h %02.0f min", sign, floor(whole / 3600),
                 floor(fmod(whole, 3600) / 60));
    return out;
}

static struct short_text local_time(int64_t utc_us, bool with_date)
{
    struct short_text out = {"?"};
    time_t seconds = utc_us / SECOND;
    struct tm parts;

    if (utc_us < 0 || !localtime_r(&seconds, &parts))
        return out;
    size_t len = strftime(out.text, sizeof(out.text), with_date ? "%F %T" : "%T", &parts);

    if (with_date)
        snprintf(out.text + len, sizeof(out.text) - len, ".%03d",
                 (int)(utc_us % SECOND / MILLISECOND));
    return out;
}

struct short_text human_clock(int64_t utc_us)
{
    return local_time(utc_us, false);
}

struct short_text human_date(int64_t utc_us)
{
    return local_time(utc_us, true);
}

struct short_text exact_number(double value)
{
    struct short_text out;

    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof(out.text), "%.*g", digits, value);
        if (strtod(out.text, NULL) == value)
            break;
    }
    return out;
}
