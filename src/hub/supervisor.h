/* Runs the user's command beside a recorder. The recorder is a process of its own, so that nothing
 * that happens to it can reach the command. */
#pragma once

#include "base/memory.h"

/* Calls record(context, fd) in a child, starts `argv` when that writes a byte to fd, ends, or takes
 * more than `patience_us`, and returns the command's status as a shell would. */
int supervise(char **argv, int64_t patience_us, void (*record)(void *context, int fd),
              void *context, void (*say)(const char *text));
