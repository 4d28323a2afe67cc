/* What the workloads share. They stand apart from Lapwing's own code, so that they can judge it. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline double clock_seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Computes, nearly all in user mode, until `clock` reaches `until`. */
static inline void spin_until(clockid_t clock, double until)
{
    while (clock_seconds(clock) < until)
        for (volatile int turn = 0; turn < 5000; turn++)
            continue;
}

static inline void burn(double cpu_seconds)
{
    spin_until(CLOCK_THREAD_CPUTIME_ID, clock_seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds);
}

static inline void sleep_until(double monotonic)
{
    time_t whole = (time_t)monotonic;
    struct timespec until = {whole, (long)((monotonic - (double)whole) * 1e9)};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
