/* load NAME SECONDS [OPTIONS]: a process that calls itself NAME and misbehaves to order.
 *
 *   -t THREADS   how many threads work (1)
 *   -d PERCENT   each uses this share of a core, in steady slices of 20 ms (100)
 *   -b MS -e MS  instead, all of them spin for the first time in every period of the second
 *   -m MIB       holds this much memory
 *   -z COUNT     leaves this many zombies
 *   -w MIB       writes this much to a temporary file in the current folder
 *
 * At the end it prints its pid, and its CPU time and run-queue wait as the kernel counted them. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

#define SLICE_SECONDS 0.02

enum { MOST_THREADS = 1024, MIB = 1 << 20 };

struct plan {
    double start, end, duty, burst, period;
    double waited[MOST_THREADS];
};

static struct plan plan = {.duty = 1};

static double own_wait_seconds(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    char line[80] = "", *after_run_time = line;

    if (file && fgets(line, sizeof(line), file))
        strtod(line, &after_run_time);
    if (file)
        fclose(file);
    return strtod(after_run_time, NULL) / 1e9;
}

static void *work(void *waited)
{
    double period = plan.period > 0 ? plan.period : SLICE_SECONDS;

    for (double next = plan.start + (plan.period > 0 ? period / 2 : 0); next < plan.end;) {
        sleep_until(next);
        if (plan.period > 0)
            spin_until(CLOCK_MONOTONIC, next + plan.burst);
        else
            burn(plan.duty * SLICE_SECONDS);
        double now = clock_seconds(CLOCK_MONOTONIC);

        next = next + period > now ? next + period : now; /* lost time is not made up for */
    }
    sleep_until(plan.end);
    *(double *)waited = own_wait_seconds();
    return NULL;
}

static void hold_memory(size_t bytes)
{
    if (mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED)
        exit(1);
}

static void write_file(long mib)
{
    static char block[MIB];
    char path[] = "load-XXXXXX";
    int fd = mkstemp(path);

    unlink(path);
    while (mib-- > 0)
        if (write(fd, block, sizeof(block)) != MIB)
            exit(1);
    fsync(fd);
}

static long take_options(int argc, char **argv)
{
    long threads = 1;

    for (int option; (option = getopt(argc, argv, "t:d:b:e:m:z:w:")) != -1 && option != '?';) {
        long value = strtol(optarg, NULL, 10);

        threads = option == 't' ? value : threads;
        plan.duty = option == 'd' ? (double)value / 100 : plan.duty;
        plan.burst = option == 'b' ? (double)value / 1000 : plan.burst;
        plan.period = option == 'e' ? (double)value / 1000 : plan.period;
        if (option == 'm')
            hold_memory((size_t)value * MIB);
        if (option == 'w')
            write_file(value);
        while (option == 'z' && value-- > 0)
            if (fork() == 0)
                _exit(0);
    }
    return threads;
}

int main(int argc, char **argv)
{
    pthread_t others[MOST_THREADS];
    double waited = 0;

    if (argc >= 3)
        prctl(PR_SET_NAME, argv[1]);
    long threads = argc >= 3 ? take_options(argc - 2, argv + 2) : 0;

    if (threads < 1 || threads > MOST_THREADS) {
        fputs("usage: load NAME SECONDS [-t THREADS] [-d PERCENT | -b MS -e MS] [-m MIB] [-z "
              "COUNT] [-w MIB]\n",
              stderr);
        return 2;
    }
    plan.start = clock_seconds(CLOCK_MONOTONIC);
    plan.end = plan.start + strtod(argv[2], NULL);
    for (long i = 1; i < threads; i++)
        if (pthread_create(&others[i], NULL, work, &plan.waited[i]) != 0)
            return 1;
    work(&plan.waited[0]);
    for (long i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(others[i], NULL);
        waited += plan.waited[i];
    }
    printf("%d %f %f\n", getpid(), clock_seconds(CLOCK_PROCESS_CPUTIME_ID), waited);
    return 0;
}
