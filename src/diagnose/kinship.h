/* How processes stand to each other. Private to diagnose/. */
#pragma once

#include "diagnose/roster.h"

/* `names` are separated by spaces. */
bool member_is_called(const struct member *m, const char *names);
/* True for Lapwing's own, and the sshd that carries its agent. */
bool member_is_lapwing(const struct member *m);
/* True for the kernel's threads and Lapwing's own, whose waiting is nobody's loss. */
bool member_is_bystander(const struct member *m);
/* Equal for one user's processes of one name; for an interpreter, of one script. Never 0 or 1. */
uint64_t member_program(const struct member *m);
/* "train.py", if it is an interpreter that runs a file; else NO_SPAN. */
struct span member_script(const struct member *m);
bool member_runs_a_queue(const struct member *m);
bool member_descends_from(const struct member *m, const struct member *ancestor);
bool member_is_in_cgroup(const struct member *m, struct span path);
/* False if they belong to different users, jobs, containers, services or virtual machines. */
bool members_share_owner(const struct member *a, const struct member *b);
/* True if one's waiting for the other is part of the same piece of work. */
bool members_work_together(const struct member *a, const struct member *b);
/* Who is behind a process that began after `since_us`: the nearest ancestor that is older. Where
 * that is only a shell or a daemon that starts things, the eldest below it that is not. A program
 * that forks its own workers is behind those. NULL if no ancestor was seen. */
struct member *member_launcher(struct member *m, int64_t since_us);
