#include "parse/nvidia.h"

enum { INDEX, UUID, USE, MEMORY, MEMORY_TOTAL, POWER, POWER_LIMIT, TEMPERATURE, REASONS, FIELDS };

static void add_reasons(struct span mask, struct span *parts, struct figures *out)
{
    /* NVML's bits. The others say that the GPU is idle, or runs at clocks that someone set. */
    static const struct {
        const char *name;
        uint64_t bits;
    } reasons[] = {{"power", 0x4}, {"thermal", 0x20 | 0x40}, {"hardware", 0x8 | 0x80}};
    char digits[24] = "";

    if (!span_starts(mask, "0x") || mask.len >= sizeof(digits))
        return;
    memcpy(digits, mask.at, mask.len);
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        parts[3] = span_of(reasons[i].name);
        figures_add(out, M_GPU_THROTTLED, parts, 4,
                    (strtoull(digits, NULL, 16) & reasons[i].bits) != 0);
    }
}

int parse_nvidia_device(struct span line, struct figures *out)
{
    struct span fields[FIELDS], number;
    int64_t index, value;

    for (size_t i = 0; i < FIELDS; i++) {
        if (!span_split(&line, ',', &fields[i]))
            return -1;
        fields[i] = span_trim(fields[i]);
    }
    number = fields[INDEX];
    if (!span_integer(&number, &index) || number.len > 0 || index < 0 || index >= MOST_GPUS)
        return -1;
    struct span parts[] = {fields[INDEX], fields[UUID], span_trim(line), NO_SPAN};

    /* What a GPU does not support reads "[N/A]" or "[Not Supported]". */
    for (int field = USE; field <= TEMPERATURE; field++)
        if (span_decimal(&fields[field], field == POWER || field == POWER_LIMIT ? 2 : 0, &value))
            figures_add(out, (enum metric_id)(M_GPU_USE + field - USE), parts, 3, value);
    add_reasons(fields[REASONS], parts, out);
    return (int)index;
}

static void take_heading(struct span line, struct nvidia_columns *columns)
{
    struct nvidia_columns found = {0};
    struct span word;

    for (size_t place = 1; span_word(&line, &word); place++) {
        found.gpu = span_is(word, "gpu") ? place : found.gpu;
        found.pid = span_is(word, "pid") ? place : found.pid;
        found.use = span_is(word, "sm") ? place : found.use;
        found.memory = span_is(word, "fb") ? place : found.memory;
        found.command = span_is(word, "command") ? place : found.command;
    }
    if (found.pid) /* the second heading has the units */
        *columns = found;
}

bool parse_nvidia_process(struct span line, struct nvidia_columns *columns,
                          struct nvidia_process *process)
{
    struct span word;

    *process = (struct nvidia_process){-1, -1, -1, -1, NO_SPAN};
    if (span_starts(line, "#")) {
        take_heading(span_skip(line, 1), columns);
        return false;
    }
    for (size_t place = 1; span_word(&line, &word); place++) {
        if (place == columns->command)
            process->command = word;
        else if (place == columns->gpu || place == columns->pid)
            span_integer(&word, place == columns->gpu ? &process->gpu : &process->pid);
        else if (place == columns->use || place == columns->memory)
            span_integer(&word, place == columns->use ? &process->percent : &process->memory_mib);
    }
    process->percent = CLAMP(process->percent, -1, 100);
    process->memory_mib = CLAMP(process->memory_mib, -1, INT32_MAX);
    return process->gpu >= 0 && process->gpu < MOST_GPUS && process->pid > 0 &&
           process->pid <= INT32_MAX;
}
