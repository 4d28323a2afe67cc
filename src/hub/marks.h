/* How `lapwing mark` reaches the recorder that runs its command: through a socket without a file,
 * whose name is in the environment. The recorder hears only its own user, and root. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

#define MARK_SOCKET_VARIABLE "LAPWING_MARKS"

enum { MARK_LIMIT_BYTES = 1024 };

/* Chooses a name, and puts it in the environment for the command and the recorder to inherit. */
void marks_name_socket(void);
/* -1 on failure. */
int marks_listen(void);
/* Takes one that is waiting. False if there is none. */
bool marks_receive(int fd, struct buf *text);
bool marks_send(const char *text, struct err *e);
