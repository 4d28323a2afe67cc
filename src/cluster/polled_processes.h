/* The processes of an agentless node. Every stat file is fetched first; the other files follow only
 * for processes whose stat changed. Private to cluster/. */
#pragma once

#include "cluster/fetched.h"
#include "parse/process.h"

/* A zeroed one is ready, once page_bytes is set. */
struct polled_processes {
    int64_t page_bytes;
    uint64_t polls;
    struct map by_pid;
    VEC(struct polled_process *) listed; /* by the latest poll */
    VEC(int64_t) uids;
    size_t uids_asked;
};

#define POLLED_STAT_FILES " /proc/[0-9]*/stat"

/* Takes the output that has the stat files, and appends the commands for the second step. The poll
 * before was at `since_us`. */
void polled_processes_list(struct polled_processes *ps, struct span output, int64_t since_us,
                           struct buf *script);
void polled_processes_edit(struct polled_processes *ps, struct span second_output,
                           struct editor *ed);
/* Appends a command that names the users met since the last call, if there are any. */
void polled_processes_ask_users(struct polled_processes *ps, struct buf *script);
void polled_processes_name_users(const struct polled_processes *ps, struct span passwd,
                                 fact_list *facts);
void polled_processes_free(struct polled_processes *ps);
