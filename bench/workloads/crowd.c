/* crowd COUNT AWAKE: a large and mostly idle population, against which monitors are measured.
 *
 * COUNT processes share 64 names and, under root, 8 users. AWAKE of them, evenly spaced, wake every
 * 90 to 110 ms to compute for 0.2 ms, and at one waking in 20 swap their memory for 1 to 64 fresh
 * pages. It prints "ready" when all exist, and they end when it does. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

enum { PAGES = 64, USERS = 8, FIRST_USER = 20000, KINDS = 8 };

static _Noreturn void keep_busy(unsigned seed)
{
    size_t page_bytes = (size_t)getpagesize();
    char *memory =
        mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    while (memory != MAP_FAILED) {
        usleep(90000 + (useconds_t)rand_r(&seed) % 20000);
        burn(0.0002);
        if (rand_r(&seed) % 20 != 0)
            continue;
        madvise(memory, PAGES * page_bytes, MADV_DONTNEED);
        for (int page = rand_r(&seed) % PAGES; page >= 0; page--)
            memory[(size_t)page * page_bytes] = 1;
    }
    _exit(1);
}

static void retitle(long number, char **argv)
{
    static const char *const services[KINDS] = {"http",  "sql",    "store", "broker",
                                                "login", "search", "smtp",  "cron"};
    static const char *const duties[KINDS] = {"main",  "input", "output", "timer",
                                              "relay", "audit", "backup", "watch"};
    size_t room = (size_t)(argv[2] - argv[0]) + strlen(argv[2]) + 1;
    char name[16];

    snprintf(name, sizeof(name), "%s-%s", services[number % KINDS], duties[number / KINDS % KINDS]);
    prctl(PR_SET_NAME, name);
    memset(argv[0], 0, room);
    snprintf(argv[0], room, "%s --id=%ld", name, number);
}

static _Noreturn void be_member(long number, bool awake, pid_t leader)
{
    uid_t user = FIRST_USER + (uid_t)(number % USERS);

    if (geteuid() == 0 && (setgid(user) != 0 || setuid(user) != 0))
        _exit(1);
    /* Changing user clears these two. */
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (awake && getppid() == leader)
        keep_busy((unsigned)number * 7919 + 1);
    while (getppid() == leader)
        pause();
    _exit(0);
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0,
         awake = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    pid_t leader = getpid();

    if (count < 1 || count > 1000000 || awake < 0 || awake > count) {
        fputs("usage: crowd COUNT AWAKE\n", stderr);
        return 2;
    }
    for (long number = 0; number < count; number++) {
        pid_t pid = fork();

        if (pid < 0) {
            perror("crowd: fork");
            return 1;
        }
        if (pid == 0) {
            retitle(number, argv);
            be_member(number, number * awake % count < awake, leader);
        }
    }
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}
