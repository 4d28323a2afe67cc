/* The calls that each node makes to NFS and Lustre servers, and who makes them. It makes no
 * findings of its own. Private to diagnose/. */
#pragma once

#include "diagnose/exam.h"
#include "diagnose/timeline.h"

/* An NFS export or a Lustre file system, as one node uses it. */
struct server {
    char *name, *mount;
    struct timeline calls, seconds;
    double now_calls, now_seconds, now_bytes;
};

/* Who made the calls to a server in some stretch of time. An outage asks this for every node. */
struct flood {
    uint64_t server;
    episode_list episodes;
    double calls_a_second, share;
    struct party maker; /* without a command if nobody stands out */
};

/* `channel` is a wait channel's name, or NULL. */
bool is_channel_of_a_server(const char *channel);
/* In this window. */
bool file_servers_are_slow(const struct exam *x);
/* The one whose calls took the most time, or that stopped answering; NULL if none stands out. */
const struct server *file_server_behind(const struct exam *x, const episode_list *episodes);
/* Names who floods the server, if anyone does. `last` starts as zeros, and carries the answer over.
 */
void blame_flood(struct finding *f, const struct server *server, const exam_list *all,
                 struct flood *last);
