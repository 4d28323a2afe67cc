#include "model/series.h"

struct series_spec series_spec_copy(const struct series_spec *spec)
{
    struct series_spec copy = *spec;

    copy.name = mem_text(spec->name);
    copy.labels = mem_text(spec->labels);
    copy.unit = mem_text(spec->unit);
    return copy;
}

void series_spec_free(struct series_spec *spec)
{
    free(spec->name);
    free(spec->labels);
    free(spec->unit);
    spec->name = spec->labels = spec->unit = NULL;
}

struct span series_label(const struct series_spec *spec, const char *name)
{
    size_t len = strlen(name);

    for (const char *at = spec->labels; (at = strstr(at, name)); at++) {
        if (at == spec->labels || at[-1] != '"' || strncmp(at + len, "\":\"", 3) != 0)
            continue;
        const char *value = at + len + 3, *end = value;

        while (*end && *end != '"')
            end += *end == '\\' && end[1] ? 2 : 1;
        return (struct span){value, (size_t)(end - value)};
    }
    return NO_SPAN;
}
