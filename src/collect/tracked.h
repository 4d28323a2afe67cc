/* What the process collector remembers. Private to collect/. */
#pragma once

#include "collect/cmdlines.h"
#include "collect/users.h"
#include "model/saturation.h"
#include "parse/files.h"
#include "parse/process.h"

enum { IDLE_SAMPLES_BEFORE_DORMANT = 15 };
enum process_file { FILE_STAT, FILE_SCHEDSTAT, FILE_IO, KEPT_FILE_COUNT };

struct thread {
    int32_t tid;
    bool active, listed;
    int64_t run_ns, wait_ns;
};

struct thread_table {
    VEC(struct thread) threads; /* by tid */
    int64_t gone_run_ns;        /* of the process's clock, what no living thread accounts for */
    int64_t listed_us;
};

struct tracked {
    struct process *process; /* NULL until it was first read */
    int32_t pid;
    int fds[KEPT_FILE_COUNT];
    bool born_in_view;
    bool due;            /* to be read at the next sample, whether or not it ran */
    bool needs_identity; /* its command line and cgroup are to be read again */
    bool io_denied, followed, ran_in_burst;
    bool credited;   /* it is gone, and its waiter knows what was booked to it */
    bool ran_before; /* in the interval before this one too */
    uint8_t reads;   /* counts round; 0 until the first */
    uint8_t idle_samples;
    int64_t clock_ns, clock_read_us; /* its CPU clock as last seen, and when */
    int64_t read_clock_ns;           /* the clock when its files were last read */
    int64_t thorough_clock_ns;       /* and when all of them were */
    int64_t gone_us;                 /* when it was first missed; 0 while it is there */
    float cores;                     /* how fast the clock last moved */
    uint32_t size_sign;              /* changes when statm is worth a read */
    uint64_t image;
    char *cmdline; /* read ahead, and not yet in a version */
    int64_t wait_ns;
    struct thread_table *thread_table; /* NULL while it has never had a second thread */
    int64_t children_us;               /* CPU time of the children that it waited for */
    int64_t unexplained_us;            /* of that, what recently came and no one was booked for */
    int64_t io_bytes[2], children_io_bytes[2]; /* read and written */
};

struct processes {
    int proc_fd;
    struct files files;
    bool has_clocks; /* false if /proc shows another PID namespace than ours */
    bool hides_last_pid;
    int64_t unseen_pids; /* handed out since the last sample, and to no process that was found */
    uint64_t own_threads;
    bool any_gone;      /* since the last sample */
    bool tasks_changed; /* some came or went since the last read of all clocks */
    int64_t page_bytes, followed_threads;
    int64_t tasks, last_pid, pid_before_last, listed_us;
    int64_t swept_us;                   /* the last read of all clocks */
    int64_t swept_node_ms, seen_run_ns; /* the node's CPU time then, and the processes' since */
    double unseen_cores; /* the usual difference: interrupts, and those out of sight */
    uint64_t samples;
    size_t kept_fds, most_kept_fds;
    VEC(struct tracked *) all; /* in the order of arrival */
    VEC(struct tracked *) followed;
    struct map by_pid;
    struct cmdlines cmdlines;
    struct users users;
    char text[8192];
};

/* The process's CPU clock; false if it is gone, or if `pid` is only a thread. */
bool process_clock_ns(int32_t pid, int64_t *ns);
/* These return text that is valid until the next read, or NO_SPAN with errno set. */
struct span tracked_read(struct processes *ps, int32_t pid, const char *name);
struct span tracked_read_kept(struct processes *ps, struct tracked *t, enum process_file file);
void tracked_close_files(struct processes *ps, struct tracked *t);
void tracked_free(struct processes *ps, struct tracked *t);

/* Reads the process's files and edits it. False if it is gone, or its pid is another's now. */
bool tracked_update(struct processes *ps, struct tracked *t, struct editor *ed);
/* Edits its run-queue wait alone, if that has grown by `least_us`. */
void tracked_update_wait(struct processes *ps, struct tracked *t, int64_t threads, int64_t least_us,
                         struct editor *ed);

void tracked_read_clock(struct processes *ps, struct tracked *t, int64_t now_us);
/* Reads the clocks and finds new processes. `ended` is NULL except at the end of a burst. */
void processes_sweep(struct processes *ps, const struct editor *ed, const struct burst *ended);
/* Adds the processes that are not yet tracked. */
void processes_discover(struct processes *ps, int64_t now_us);
NEVER_NULL struct tracked *processes_track(struct processes *ps, int32_t pid);
/* Before living processes are read: makes those due whom an exit affects. */
void exits_prepare(struct processes *ps);
/* After they are read: books the last CPU time of the gone, and forgets them. */
void exits_settle(struct processes *ps, struct editor *ed);
