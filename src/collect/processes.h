/* Every process on this machine. Each one's CPU clock is a gate: only those that ran are read. */
#pragma once

#include "base/err.h"
#include "model/editor.h"
#include "model/saturation.h"
#include "parse/files.h"

struct processes;

struct processes *processes_open(struct files files, struct editor *ed, struct err *e);
void processes_close(struct processes *ps);
/* Into a BATCH_SAMPLE. */
void processes_sample(struct processes *ps, struct editor *ed);
/* Into a BATCH_READING: CPU time and new processes at a burst's start, where `ended` is NULL, and
 * the waits too at its end. */
void processes_read_clocks(struct processes *ps, struct editor *ed, const struct burst *ended);
/* Notes the clocks of the busiest few, so that little is unseen when one of them exits. */
void processes_follow(struct processes *ps, int64_t now_us);
