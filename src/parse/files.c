#include "parse/files.h"

#include <limits.h>
#include <stdio.h>

struct span files_get_in(const struct files *files, const char *dir, const char *name)
{
    char path[PATH_MAX];

    if (!dir || snprintf(path, sizeof(path), "%s/%s", dir, name) >= (int)sizeof(path))
        return NO_SPAN;
    return files_get(files, path);
}

bool files_integer_in(const struct files *files, const char *dir, const char *name, int64_t *value)
{
    struct span text = files_get_in(files, dir, name);

    return span_integer(&text, value);
}
