/* The writer's thread, and the bounded queue that feeds it. The event loop hands everything over
 * here and never waits for the disk. */
#pragma once

#include "cluster/cluster.h"
#include "diagnose/watch.h"
#include "store/writer.h"

struct ingest;

/* Takes over the writer, even on failure. `watching->say` is called on the writer's thread. */
struct ingest *ingest_start(struct writer *writer, const char *path,
                            const struct cluster_options *options,
                            const struct watch_options *watching, struct err *e);
void ingest_frame(struct ingest *in, size_t node, struct span frame, int64_t arrival_utc_us);
void ingest_clock(struct ingest *in, size_t node, const struct clock_reading *reading);
void ingest_absence(struct ingest *in, size_t node, const char *reason);
void ingest_mark(struct ingest *in, struct span text);
/* True once for each time that the node's frames stopped making sense. */
bool ingest_take_key_request(struct ingest *in, size_t node);
/* Writes the rest, closes the recording and frees. False if its end was lost. */
bool ingest_finish(struct ingest *in, struct err *e);
