#include "model/metrics.h"

#define METRIC_AS_ROW(id, name, labels, kind, lane, scale, help) \
    [M_##id] = {name, labels, SERIES_##kind, LANE_##lane, scale, help},

const struct metric metrics[METRIC_COUNT] = {METRICS(METRIC_AS_ROW)};

static bool fits_pattern(const char *pattern, const char *name)
{
    const char *hole = strstr(pattern, "%s");

    if (!hole)
        return false;
    size_t head = (size_t)(hole - pattern), tail = strlen(hole + 2), len = strlen(name);

    return len > head + tail && strncmp(pattern, name, head) == 0 &&
           strcmp(name + len - tail, hole + 2) == 0;
}

const struct metric *metric_for_name(const char *name)
{
    const struct metric *by_pattern = NULL;

    for (const struct metric *row = metrics; row < metrics + METRIC_COUNT; row++) {
        size_t same = 0;

        while (name[same] && row->name[same] == name[same])
            same++;
        if (row->name[same] == name[same])
            return row;
        if (row->name[same] == '%' && fits_pattern(row->name, name) &&
            (!by_pattern || strlen(row->name) > strlen(by_pattern->name)))
            by_pattern = row;
    }
    return by_pattern;
}
