#include "collect/errand.h"

#include <pthread.h>

#include "base/clock.h"

enum { STACK_BYTES = 256 << 10 };

struct errand {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    bool done, dropped;
    void (*work)(void *data), (*release)(void *data);
    void *data;
};

static uint64_t started; /* only the sampler's thread starts errands */

uint64_t errands_started(void)
{
    return started;
}

static void destroy(struct errand *errand)
{
    pthread_mutex_destroy(&errand->lock);
    pthread_cond_destroy(&errand->finished);
    free(errand);
}

/* Whichever of the two threads comes second cleans up. */
static void leave(struct errand *errand, bool *own_flag)
{
    pthread_mutex_lock(&errand->lock);
    *own_flag = true;
    bool last = errand->done && errand->dropped;

    pthread_cond_signal(&errand->finished);
    pthread_mutex_unlock(&errand->lock);
    if (last) {
        errand->release(errand->data);
        destroy(errand);
    }
}

static void *run(void *argument)
{
    struct errand *errand = argument;

    errand->work(errand->data);
    leave(errand, &errand->done);
    return NULL;
}

struct errand *errand_start(void (*work)(void *data), void (*release)(void *data), void *data)
{
    struct errand *errand = NEW(struct errand);
    pthread_condattr_t timing;
    pthread_attr_t attributes;
    pthread_t thread;

    *errand = (struct errand){.work = work, .release = release, .data = data};
    pthread_mutex_init(&errand->lock, NULL);
    pthread_condattr_init(&timing);
    pthread_condattr_setclock(&timing, CLOCK_MONOTONIC);
    pthread_cond_init(&errand->finished, &timing);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int failure = pthread_create(&thread, &attributes, run, errand);

    pthread_attr_destroy(&attributes);
    if (failure) {
        destroy(errand);
        return NULL;
    }
    started++;
    return errand;
}

bool errand_wait(struct errand *errand, int64_t timeout_us)
{
    struct timespec deadline = clock_timespec(clock_read_us(CLOCK_MONOTONIC) + timeout_us);

    pthread_mutex_lock(&errand->lock);
    for (int late = timeout_us <= 0; !errand->done && !late;)
        late = pthread_cond_timedwait(&errand->finished, &errand->lock, &deadline);
    bool done = errand->done;

    pthread_mutex_unlock(&errand->lock);
    return done;
}

void errand_drop(struct errand *errand)
{
    if (errand)
        leave(errand, &errand->dropped);
}
