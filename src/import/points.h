/* Imported values, gathered by node and then stored as a recording. */
#pragma once

#include "base/err.h"
#include "base/map.h"

enum { MOST_POINTS = 20000000, MOST_IMPORTED_NODES = 10000 };

struct point {
    int64_t utc_us;
    double value;
    uint32_t series, order;
};

struct imported_node {
    char *name;
    text_list series;
    struct map places; /* of the series, by name */
    VEC(struct point) points;
};

/* A zeroed one is empty. */
struct points {
    VEC(struct imported_node *) nodes;
    struct map by_name;
    size_t count;
    size_t conflicts,
        rounded; /* values that a later one for the same time replaced; that lost digits */
};

bool points_add(struct points *p, struct span node, struct span series, int64_t utc_us,
                double value, struct err *e);
/* On failure there is no new file, and one that was there is as it was. */
bool points_store(struct points *p, const char *path, bool replace, struct err *e);
void points_free(struct points *p);
