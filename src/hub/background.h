/* A recorder in a child process, for a reader that shows the recording as it grows. It stops when
 * the reader does, however that ends. */
#pragma once

#include <sys/types.h>

#include "hub/recorder.h"

struct background {
    char *path;
    pid_t pid;
    int fd;
};

/* Returns once the nodes have been reached, or have had their time. Without a path in the options,
 * it records into a private folder that goes when it stops. From then on it says nothing unless it
 * fails, since the screen is the reader's. False, after saying why, if it does not record. */
bool background_start(struct background *b, struct recorder_options options);
void background_stop(struct background *b);
