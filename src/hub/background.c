#include "hub/background.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "store/recording.h"

enum { POLL_MS = 100 };

/* Of the child. */
static struct recorder_options asked;
static atomic_bool has_started;

static void say_while_starting(const char *text)
{
    if (!has_started)
        asked.say(text);
}

static void show_progress(const struct cluster_progress *progress)
{
    has_started = progress == NULL;
    asked.show_progress(progress);
}

static _Noreturn void record(struct recorder_options options, const char *private_folder)
{
    struct err e;
    char byte;

    asked = options;
    options.say = say_while_starting;
    options.show_progress = show_progress;
    /* The terminal sends these to the reader too, whose end closes the socket. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    enum recorder_result result = recorder_run(&options, &e);

    if (result != RECORDED)
        asked.say(e.text);
    /* After a failure to write, the reader may still want what there is. */
    while (result != NOT_RECORDED && read(options.supervisor_fd, &byte, 1) > 0)
        continue;
    if (private_folder) {
        unlink(options.path);
        rmdir(private_folder);
    }
    _exit(result != RECORDED);
}

static bool start_child(struct background *b, struct recorder_options *options,
                        const char *private_folder)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    b->pid = fork();
    if (b->pid == 0) {
        close(ends[0]);
        options->supervisor_fd = ends[1];
        record(*options, private_folder);
    }
    b->fd = ends[0];
    close(ends[1]);
    return b->pid > 0;
}

/* False if the recorder ends first, as it does when it has given up on every node. */
static bool await_first_commit(const struct background *b)
{
    for (;;) {
        struct err e;
        struct recording *r = recording_open(b->path, &e);
        bool has_nodes = r && r->nodes.count > 0;

        recording_close(r);
        if (poll(&(struct pollfd){b->fd, POLLIN, 0}, 1, POLL_MS) != 0)
            return false;
        if (has_nodes)
            return true;
    }
}

bool background_start(struct background *b, struct recorder_options options)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = NULL, byte;
    struct err e;

    *b = (struct background){.fd = -1};
    temporary = temporary && *temporary ? temporary : "/tmp";
    if (!options.path && !mkdtemp(folder = mem_format("%s/lapwing-top-XXXXXX", temporary))) {
        err_format(&e, "cannot make a folder in %s: %s; set TMPDIR, or choose a file with -o",
                   temporary, strerror(errno));
        options.say(e.text);
        free(folder);
        return false;
    }
    options.path = b->path = folder ? mem_format("%s/live.lap", folder) : mem_text(options.path);
    bool forked = start_child(b, &options, folder);

    if (!forked) {
        err_format(&e, "cannot start the recorder: %s", strerror(errno));
        options.say(e.text);
    }
    if (!forked && folder)
        rmdir(folder);
    free(folder);
    if (forked && read(b->fd, &byte, 1) == 1 && await_first_commit(b))
        return true;
    background_stop(b);
    return false;
}

void background_stop(struct background *b)
{
    io_close(&b->fd);
    if (b->pid > 0)
        waitpid(b->pid, NULL, 0);
    free(b->path);
    *b = (struct background){.fd = -1};
}
