/* A file's bytes as UTF-8. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum { TEXT_LIMIT_MIB = 512 };

/* Undoes gzip, and UTF-16 or a byte order mark. */
bool read_text_file(const char *path, struct buf *text, struct err *e);
