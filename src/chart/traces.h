/* What one node's processes used over time, in groups that the caller chooses. Readings count, so a
 * burst keeps its shape within the second. */
#pragma once

#include "chart/sheet.h"

/* Rates in their stored units, of each `enum use` and of PF_OUTPUT_KIB, and then resident bytes. */
enum { TRACK_OUTPUT = USE_COUNT, RATE_COUNT, TRACK_MEMORY = RATE_COUNT, TRACK_COUNT };
#define TRACK_BIT(track) (1U << (track))
#define ALL_TRACKS (TRACK_BIT(TRACK_COUNT) - 1)

/* Adds `value` to the mean of each of its cells. Stretches may overlap. */
struct stretch {
    uint32_t first, count;
    float value;
};

typedef VEC(struct stretch) track;

struct trace {
    uint64_t key;
    struct version *version; /* the latest of the group; held */
    int64_t start_us;        /* UTC, of that one */
    int64_t end_us;          /* 0 unless it ended */
    int exit_code;           /* -1 if unknown */
    int threads;
    double peak_bytes;
    unsigned known; /* TRACK_BITs */
    track tracks[TRACK_COUNT];
    /* For the tracer. */
    double pending[RATE_COUNT], bytes;
    int64_t bytes_since_us, pending_since_us;
    bool is_pending;
};

struct traces {
    VEC(struct trace *) all;
    struct cell *coverage; /* the weight of each says how much of it the node recorded */
};

struct tracing {
    const struct grid *grid;
    struct filter filter; /* its user and its span of summaries count */
    unsigned tracks;      /* TRACK_BITs */
    /* The group of a process, or 0 to leave it out. */
    uint64_t (*group_of)(void *context, const struct moment *m, const struct version *v);
    void *context;
};

struct traces traces_of(struct recording *r, const struct recorded_node *node,
                        const struct tracing *how);
void trace_free(struct trace *trace);
void traces_free(struct traces *traces);

/* Over all cells: the mean times their number. */
double track_sum(const track *t);
/* Makes the line zero wherever the node recorded and the line was unknown. */
void line_cover(struct line *line, const struct traces *traces, const struct grid *grid);
/* Adds the track to a covered line. */
void line_add_track(struct line *line, const track *t, double factor, const struct traces *traces,
                    const struct grid *grid);
/* Sets the filter to read summaries, if the grid holds more than `most_samples` over all nodes. */
bool summarise_if_long(struct filter *filter, const struct recording *r, const struct grid *grid,
                       double most_samples);
