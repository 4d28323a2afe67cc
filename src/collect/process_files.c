/* Reads the files of one process, and keeps those of busy processes open. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"
#include "collect/tracked.h"

enum { CLOCK_OF_PROCESS = 2, READS_BEFORE_KEEPING = 2 };

bool process_clock_ns(int32_t pid, int64_t *ns)
{
    /* What clock_getcpuclockid computes, without the system call with which it checks the pid. */
    clockid_t clock = (clockid_t)(~(uint32_t)pid << 3 | CLOCK_OF_PROCESS);
    struct timespec time;

    if (clock_gettime(clock, &time) != 0)
        return false;
    *ns = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
    return true;
}

static int open_file(const struct processes *ps, int32_t pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "%d/%s", pid, name);
    return openat(ps->proc_fd, path, O_RDONLY | O_CLOEXEC);
}

static struct span read_text(struct processes *ps, int fd)
{
    ssize_t len = fd < 0 ? -1 : pread(fd, ps->text, sizeof(ps->text), 0);

    return len < 0 ? NO_SPAN : (struct span){ps->text, (size_t)len};
}

struct span tracked_read(struct processes *ps, int32_t pid, const char *name)
{
    int fd = open_file(ps, pid, name);
    struct span text = read_text(ps, fd);
    int cause = errno;

    io_close(&fd);
    errno = cause;
    return text;
}

struct span tracked_read_kept(struct processes *ps, struct tracked *t, enum process_file file)
{
    static const char *const names[KEPT_FILE_COUNT] = {"stat", "schedstat", "io"};
    /* Each open file pins 5 KB of the kernel's memory, so only those read often are kept. */
    bool busy = t->reads >= READS_BEFORE_KEEPING && t->idle_samples == 0;

    if (t->fds[file] < 0 && busy && ps->kept_fds < ps->most_kept_fds) {
        t->fds[file] = open_file(ps, t->pid, names[file]);
        ps->kept_fds += t->fds[file] >= 0;
    }
    return t->fds[file] >= 0 ? read_text(ps, t->fds[file]) : tracked_read(ps, t->pid, names[file]);
}

void tracked_close_files(struct processes *ps, struct tracked *t)
{
    for (int file = 0; file < KEPT_FILE_COUNT; file++) {
        ps->kept_fds -= t->fds[file] >= 0;
        io_close(&t->fds[file]);
    }
}

void tracked_init(struct processes *ps, struct tracked *t, int32_t pid)
{
    t->pid = pid;
    t->born_in_view = ps->samples > 0;
    t->due = t->needs_identity = true;
    for (int file = 0; file < KEPT_FILE_COUNT; file++)
        t->fds[file] = -1;
    map_put(&ps->by_pid, (uint64_t)pid, t);
}

void tracked_release(struct processes *ps, struct tracked *t)
{
    if (map_get(&ps->by_pid, (uint64_t)t->pid) == t)
        map_remove(&ps->by_pid, (uint64_t)t->pid);
    membership_leave(t->membership);
    tracked_drop_answer(t);
    tracked_close_files(ps, t);
    if (t->thread_table)
        VEC_FREE(t->thread_table->threads);
    free(t->thread_table);
}

void tracked_free(struct processes *ps, struct tracked *t)
{
    tracked_release(ps, t);
    free(t);
}
