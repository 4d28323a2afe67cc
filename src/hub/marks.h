/* How `lapwing mark` reaches the recorder that runs its command: through a socket without a file,
 * which is named after the command's supervisor. `mark` tries each of its ancestors, so nothing is
 * added to the command's environment. The recorder hears only its own user, and root. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { MARK_LIMIT_BYTES = 1024 };

/* -1 on failure. */
int marks_listen(int32_t supervisor_pid);
/* Takes one that is waiting. False if there is none. */
bool marks_receive(int fd, struct buf *text);
bool marks_send(const char *text, struct err *e);
