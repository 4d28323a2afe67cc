/* Which series make up which chart of a node's dashboard. Private to chart/. */
#pragma once

#include "chart/sheet.h"

enum panel_flag {
    FITTED = 1,
    PER_DEVICE = 2, /* its lines can be many, so the idle and the least are left out */
    OF_CORES = 4,   /* values are divided by the node's cores */
    HOLDS = 16,     /* a value holds from its time until the next, as a row of a table does */
    UP_TO_100 = 8,  /* clocks that tick at different moments can put a share past the whole */
};

struct panel {
    const char *id, *section, *title, *unit;
    enum chart_style style;
    unsigned flags;
};

enum feed_role { ADDS, DIVIDES, ADDS_IF_SLOW /* its fast series has a rule of its own */ };

/* Counters give their rate, and gauges their value. */
struct rule {
    const char *panel;
    const char *metric; /* a shell pattern, without "node_", "lapwing_" or "lapwing_fast_" */
    const char *line;   /* "{device}" stands for that label, and "{*}" for what "*" matched */
    double factor;
    enum feed_role role;
    const char *except; /* a shell pattern for its labels; may be NULL */
};

extern const struct panel panels[];
extern const struct rule rules[];
extern const size_t panel_count, rule_count;

/* The name of the line that the series feeds, for the caller to free; NULL if it feeds none. */
char *rule_line_for(const struct rule *rule, const struct series_spec *spec);
/* "sda, read". The caller frees it. */
NEVER_NULL char *labels_in_words(const struct series_spec *spec);
