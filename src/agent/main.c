/* The travelling agent. The hub's start-up script (cluster/bootstrap.c) runs it as one of:
 *
 *   lapwing-agent probe                      exits with 0, to show that it can run here
 *   lapwing-agent run INTERVAL_US FAST_US    speaks frames on stdin and stdout
 *   lapwing-agent visit INTERVAL_US FAST_US  the same, after removing its own file */
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/sampler.h"
#include "base/clock.h"

static bool read_period(const char *text, int64_t least_us, int64_t *us)
{
    char *end;

    *us = strtoll(text, &end, 10);
    return end != text && !*end && *us >= least_us && *us <= 24 * HOUR;
}

int main(int argc, char **argv)
{
    struct sampler_options options;
    struct err e;

    if (argc == 2 && strcmp(argv[1], "probe") == 0)
        return 0;
    if (argc != 4 || (strcmp(argv[1], "run") != 0 && strcmp(argv[1], "visit") != 0) ||
        !read_period(argv[2], 1, &options.interval_us) ||
        !read_period(argv[3], 0, &options.fast_us)) {
        fputs("lapwing-agent is started by `lapwing record`, not by hand\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], "visit") == 0)
        unlink(argv[0]);
    prctl(PR_SET_NAME, "lapwing-agent");
    /* The folder that it was started in must stay free to be unmounted. */
    if (chdir("/") != 0)
        perror("lapwing-agent: cannot change to /");
    signal(SIGPIPE, SIG_IGN);
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
#endif
    if (sampler_run(&options, &e))
        return 0;
    fprintf(stderr, "lapwing-agent: %s\n", e.text);
    return 1;
}
