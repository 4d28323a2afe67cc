/* File-system space. A mount that hangs costs one thread, once, and only its own figures. */
#pragma once

#include "model/editor.h"
#include "parse/files.h"

struct filesystems;

NEVER_NULL struct filesystems *filesystems_open(void);
/* Edits the latest figures, and asks for new ones when due, waiting up to `patience_us`. */
void filesystems_sample(struct filesystems *fs, const struct files *files, struct editor *ed,
                        int64_t patience_us);
void filesystems_close(struct filesystems *fs);
