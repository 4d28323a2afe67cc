/* One shared connection to a jump host, so that it is authenticated once. Private to cluster/. */
#pragma once

#include "cluster/child.h"
#include "cluster/prompts.h"
#include "cluster/ssh.h"

enum gateway_state {
    GATEWAY_IDLE,
    GATEWAY_CHECKING,
    GATEWAY_CONNECTING,
    GATEWAY_OPEN,
    GATEWAY_FAILED
};

struct gateway {
    struct event_base *loop;
    text_list command;
    enum gateway_state state;
    struct child *child;
    char *socket; /* NULL if the user's own shared connection serves */
    bool checked, prompted;
    char *reason; /* of GATEWAY_FAILED */
    enum ssh_failure failure;
    int64_t retry_us;
};

/* Moves it towards GATEWAY_OPEN; call this for as long as a node is waiting for it. */
void gateway_advance(struct gateway *g, const struct prompts *prompts);
void gateway_fail(struct gateway *g, struct span reason, enum ssh_failure failure);
void gateway_free(struct gateway *g);
