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
