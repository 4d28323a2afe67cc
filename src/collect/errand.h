/* Work that may never return, such as a question to a dead file server, done on a thread that the
 * sampler can walk away from. */
#pragma once

#include "base/memory.h"

struct errand;

/* Runs work(data) on a new thread. release(data) follows once the work is done and the errand is
 * dropped. Returns NULL, and calls neither, if no thread can be had. */
struct errand *errand_start(void (*work)(void *data), void (*release)(void *data), void *data);
uint64_t errands_started(void);
/* True once the work is done. */
bool errand_wait(struct errand *errand, int64_t timeout_us);
void errand_drop(struct errand *errand); /* accepts NULL */
