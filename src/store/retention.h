/* Keeps a recording within its size limit: old detail goes first, then the oldest blocks whole. */
#pragma once

#include <sqlite3.h>

#include "base/memory.h"

struct sealed_block {
    int64_t base_id, summary_id, outline_id, detail_id;
    size_t detail_bytes;
};

/* A zeroed one has no limit. */
struct retention {
    int64_t max_bytes;
    VEC(struct sealed_block) blocks; /* oldest first */
    size_t first_kept, first_with_detail;
    size_t detail_bytes;
    bool cannot_fit;
};

void retention_add(struct retention *r, const struct sealed_block *block);
/* Deletes rows inside the caller's transaction. Call it on a copy of *r, to keep if that commits.
 */
bool retention_enforce(struct retention *r, sqlite3 *db);
