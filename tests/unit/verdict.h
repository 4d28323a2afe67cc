/* What the detectors make of simulated nodes. */
#pragma once

#include "diagnose/diagnosis.h"
#include "simulation.h"
#include "unit.h"

struct verdict {
    struct recording *recording;
    struct diagnosis d;
};

static inline struct verdict judge(const struct simulated_node *nodes)
{
    struct verdict v = {.recording = simulate(nodes, 0)};

    v.d = diagnose(v.recording, &(struct filter){0}, &DEFAULT_THRESHOLDS, NULL);
    return v;
}

static inline void dismiss(struct verdict *v)
{
    diagnosis_free(&v->d);
    discard(v->recording);
}

static inline size_t count_of(const struct verdict *v, const char *kind)
{
    size_t count = 0;

    VEC_EACH(f, v->d.findings)
        count += strcmp(kind_name(f->kind), kind) == 0;
    return count;
}

static inline struct finding *expect(const struct verdict *v, size_t place, const char *kind,
                                     enum severity severity, const char *culprit)
{
    require(place < v->d.findings.count);
    struct finding *f = &v->d.findings.items[place];

    if (strcmp(kind_name(f->kind), kind) != 0 || f->severity != severity ||
        strcmp(f->culprit.command ? f->culprit.command : "nobody", culprit) != 0)
        fail_msg("finding %zu is %s, %s: %s", place, kind_name(f->kind), severity_name(f->severity),
                 buf_text(&f->summary));
    return f;
}

#define assert_says(f, words) assert_contains(buf_text(&(f)->summary), words)
