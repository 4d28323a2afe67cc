/* Turns readings into batches. A collector states what it read, in absolute values; the editor
 * keeps the state and writes only what changed into the batch. */
#pragma once

#include "model/facts.h"
#include "model/state.h"

/* A zeroed editor is ready. */
struct editor {
    struct state state;
    struct batch batch;
    fact_list facts;
    struct map series_by_key;
    VEC(uint64_t) series_read_at; /* by id: the last batch in which it was read */
    uint32_t next_version_id;
};

void editor_begin(struct editor *ed, enum batch_kind kind, int64_t time_us);
/* Completes ed->batch: series of its lane that were not read have become unknown. */
void editor_finish(struct editor *ed);
void editor_free(struct editor *ed);

void edit_metric(struct editor *ed, enum metric_id metric, int64_t value);
/* For a row with "%s" in its name, or with one label. */
void edit_metric_of(struct editor *ed, enum metric_id metric, struct span part, int64_t value);
/* For a row with several labels: their values, in the table's order. */
void edit_labelled(struct editor *ed, enum metric_id metric, const struct span *labels,
                   size_t label_count, int64_t value);

/* Returns the version to use from now on: `current` if it still fits, else a new one that carries
 * its values on. `current` is NULL for a process not seen before. */
NEVER_NULL struct process *edit_identity(struct editor *ed, struct process *current,
                                         const struct identity *identity);
/* A counter's first value counts as use only if the process was `born_in_view`. */
void edit_field(struct editor *ed, struct process *p, enum process_field field, int64_t value,
                bool born_in_view);
void edit_field_unknown(struct editor *ed, struct process *p, enum process_field field);
/* The caller must not use `p` after this batch. */
void edit_exit(struct editor *ed, struct process *p, int64_t time_us);
