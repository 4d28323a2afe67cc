/* Command lines, made safe to keep. */
#pragma once

#include "base/buf.h"

#define SECRET_MASK "***"

/* Appends NUL-separated arguments as one line, with whatever looks like a secret masked. */
void cmdline_masked(struct buf *out, struct span arguments);
/* Appends the program alone. */
void cmdline_without_arguments(struct buf *out, struct span arguments);
