/* The one way to report a failure: return false or NULL and fill a struct err. */
#pragma once

#include "base/memory.h"

struct err {
    char text[768]; /* names the object, the cause and, where there is one, the fix */
};

void err_format(struct err *e, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool err_false(void)
{
    return false;
}

/* Always false, for `return err_set(...)`. The arguments may include e->text. */
#define err_set(e, ...) (err_format(e, __VA_ARGS__), err_false())
