/* The hosts to record, from -w and from host files. */
#pragma once

#include "base/err.h"
#include "base/map.h"

struct host {
    char *name;    /* as typed, without the user */
    char *address; /* for ssh; NULL for this machine, which needs none */
    char *user;    /* NULL to leave it to ssh */
};

/* A zeroed list is empty. Each host is in it once, where it was first named. */
struct host_list {
    VEC(struct host) hosts;
    struct map by_name;
};

bool hosts_add_ranges(struct host_list *list, const char *ranges, struct err *e);
/* The text of an MPI, PBS, Grid Engine or pdsh host file. `path` is for messages. */
bool hosts_add_text(struct host_list *list, struct span text, const char *path, struct err *e);
bool hosts_add_file(struct host_list *list, const char *path, struct err *e);
void hosts_add_this_machine(struct host_list *list);
void hosts_free(struct host_list *list);
