/* Serves the page and its routes on loopback, to whoever has the token. */
#pragma once

#include "web/routes.h"

struct server_options {
    struct showing showing;
    struct recording *recording; /* already open; the server takes it over */
    int port;                    /* 0 for any that is free */
    void (*announce)(int port, const char *token);
};

/* Returns only on failure. It holds nothing that a signal could spoil. */
void server_run(const struct server_options *options, struct err *e);
