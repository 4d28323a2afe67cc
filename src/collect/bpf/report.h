/* What the BPF programs tell the agent. Both sides include this. */
#pragma once

#include <linux/types.h>

enum report_kind {
    REPORT_CHANGED, /* from the sweep: the task ran, or changed its state or its parent */
    REPORT_PAST,    /* from the first sweep: counters of the threads that are gone, as one task's */
    REPORT_EXITING,
    REPORT_FREED, /* only the members up to the first counter are there; that one is now final */
};

enum task_counter {
    TASK_RUN_NS,
    TASK_WAIT_NS,
    TASK_USER_NS, /* these two are sampled at timer ticks, and only their ratio is of use */
    TASK_SYSTEM_NS,
    TASK_MINOR_FAULTS,
    TASK_MAJOR_FAULTS,
    TASK_READ_BYTES,
    TASK_WRITE_BYTES,
    TASK_OUTPUT_BYTES,
    TASK_COUNTERS
};

/* What is true of a whole process. Pids are those of the agent's namespace. */
struct process_report {
    __u64 start_ns;
    __u64 image, cgroups, cpus; /* signs, which change with an exec, a move and a new affinity */
    __u64 virtual_pages, rss_pages, peak_rss_pages; /* 0 once it has let go of its memory */
    __u32 pid, host_pid, ppid, uid, threads, cpu;
    __s32 priority, nice, exit_status;
    char command[16];
    char state;
    __u8 is_kernel_thread, has_exited;
};

struct task_report {
    __u8 kind;
    __u8 blocked, refreshed; /* refreshed: it was this task's turn, changed or not */
    __u32 tid;
    __u64 time_ns; /* on the host's boot clock */
    __u64 task;    /* its address, which is all that is left to know it by when it is freed */
    __u64 counters[TASK_COUNTERS];
    struct process_report process;
};

#define FREED_REPORT_BYTES __builtin_offsetof(struct task_report, counters[1])

struct traffic {
    __u64 received, sent;
};
