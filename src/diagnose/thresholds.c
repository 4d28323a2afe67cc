#include "diagnose/thresholds.h"

#define AS_ROW(member, name, value, least, most, meaning) \
    {name, offsetof(struct thresholds, member), least, most, meaning},

static const struct row {
    const char *name;
    size_t offset;
    double least, most;
    const char *meaning;
} rows[] = {THRESHOLDS(AS_ROW)};

bool thresholds_set(struct thresholds *t, const char *setting, struct err *e)
{
    const char *equals = strchr(setting, '=');
    char *end;

    if (!equals)
        return err_set(e, "'%s' is not NAME=VALUE, such as leak-seconds=60", setting);
    struct span name = span_trim((struct span){setting, (size_t)(equals - setting)});
    double value = strtod(equals + 1, &end);

    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!span_is(name, row->name))
            continue;
        if (end == equals + 1 || (*end && strcmp(end, "%") != 0) ||
            !(value >= row->least && value <= row->most))
            return err_set(e, "%s takes a number from %.10g to %.10g, not '%s'", row->name,
                           row->least, row->most, equals + 1);
        memcpy((char *)t + row->offset, &value, sizeof(value));
        return true;
    }
    return err_set(e, "there is no threshold '%.*s'; `lapwing why --thresholds` lists them",
                   SPAN_ARG(name));
}

void thresholds_list(const struct thresholds *t, struct buf *out)
{
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        double value;

        memcpy(&value, (const char *)t + row->offset, sizeof(value));
        buf_printf(out, "%-19s %5g  %s\n", row->name, value, row->meaning);
    }
}
