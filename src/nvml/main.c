/* lapwing-nvml MILLISECONDS: reports on NVIDIA's GPUs and their processes, again and again.
 *
 * The agent is static and cannot load a library, and a call into the driver can hang. So it carries
 * this program and runs it beside itself. The lines are those that parse/nvidia.h reads. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "nvml/library.h"

enum { MOST_DEVICES = 256, MOST_PROCESSES = 1024, MOST_SAMPLES = 4096, MIB_BITS = 20 };

static void print_figure(bool known, double value)
{
    if (known)
        printf("%.2f, ", value);
    else
        printf("[N/A], ");
}

static bool read_memory(const struct nvml *nvml, nvml_device device, struct nvml_memory *memory)
{
    struct nvml_memory_v2 newer = {.version = NVML_MEMORY_V2};

    if (!NVML_TRY(nvml, memory_v2, device, &newer))
        return NVML_TRY(nvml, memory, device, memory);
    *memory = (struct nvml_memory){newer.total_bytes, newer.free_bytes, newer.used_bytes};
    return true;
}

static bool report_device(const struct nvml *nvml, unsigned index, nvml_device device)
{
    char uuid[NVML_TEXT_BYTES] = "", model[NVML_TEXT_BYTES] = "";
    struct nvml_use use = {0};
    struct nvml_memory memory = {0};
    unsigned milliwatts = 0, most_milliwatts = 0, celsius = 0;
    uint64_t reasons = 0;

    if (!NVML_TRY(nvml, uuid, device, uuid, sizeof(uuid)) ||
        !NVML_TRY(nvml, model, device, model, sizeof(model)))
        return false;
    bool has_use = NVML_TRY(nvml, use, device, &use);
    bool has_memory = read_memory(nvml, device, &memory);
    bool has_power = NVML_TRY(nvml, milliwatts, device, &milliwatts);
    bool has_limit = NVML_TRY(nvml, most_milliwatts, device, &most_milliwatts);
    bool has_heat = NVML_TRY(nvml, celsius, device, NVML_DIE_SENSOR, &celsius);

    printf("%u, %s, ", index, uuid);
    print_figure(has_use, use.kernel_percent);
    print_figure(has_memory, (double)(memory.used_bytes >> MIB_BITS));
    print_figure(has_memory, (double)(memory.total_bytes >> MIB_BITS));
    print_figure(has_power, milliwatts / 1000.0);
    print_figure(has_limit, most_milliwatts / 1000.0);
    print_figure(has_heat, celsius);
    if (NVML_TRY(nvml, throttling, device, &reasons))
        printf("0x%" PRIx64 ", %s\n", reasons, model);
    else
        printf("[N/A], %s\n", model);
    return true;
}

/* What each process used of one GPU since the last look. */
struct recent_use {
    bool known; /* it is not on a GPU that MIG divides */
    unsigned count;
    struct nvml_process_use samples[MOST_SAMPLES];
};

static void read_recent_use(const struct nvml *nvml, nvml_device device, uint64_t *seen_us,
                            struct recent_use *use)
{
    use->count = MOST_SAMPLES;
    int status =
        nvml->process_use ? nvml->process_use(device, use->samples, &use->count, *seen_us) : -1;

    use->known = status == NVML_SUCCESS || status == NVML_NOT_FOUND;
    if (status != NVML_SUCCESS || use->count > MOST_SAMPLES)
        use->count = 0;
    for (unsigned i = 0; i < use->count; i++)
        if (use->samples[i].time_us > *seen_us)
            *seen_us = use->samples[i].time_us;
}

static unsigned mean_percent(const struct recent_use *use, unsigned pid)
{
    unsigned sum = 0, count = 0;

    for (const struct nvml_process_use *s = use->samples; s < use->samples + use->count; s++) {
        if (s->pid == pid && s->kernel_percent <= 100) {
            sum += s->kernel_percent;
            count++;
        }
    }
    return count ? (sum + count / 2) / count : 0;
}

static void report_process(const struct nvml *nvml, unsigned index, const struct nvml_process *p,
                           const struct recent_use *use)
{
    char path[512] = "";

    printf("%u %u ", index, p->pid);
    printf(use->known ? "%u " : "- ", mean_percent(use, p->pid));
    printf(p->memory_bytes != NVML_UNKNOWN_BYTES ? "%" PRIu64 " " : "- ",
           p->memory_bytes >> MIB_BITS);
    if (!NVML_TRY(nvml, process_name, p->pid, path, sizeof(path) - 1))
        *path = '\0';
    /* A process chooses its name, which must not pass for more columns or lines. */
    path[strcspn(path, " ,\t\r\n")] = '\0';
    puts(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

static void report_processes(const struct nvml *nvml, unsigned index, nvml_device device)
{
    static struct nvml_process processes[2 * MOST_PROCESSES];
    static struct recent_use use;
    static uint64_t seen_us[MOST_DEVICES];
    unsigned computing = MOST_PROCESSES, drawing = MOST_PROCESSES;

    if (!NVML_TRY(nvml, computing, device, &computing, processes))
        computing = 0;
    if (!NVML_TRY(nvml, drawing, device, &drawing, processes + computing))
        drawing = 0;
    if (computing + drawing == 0)
        return;
    read_recent_use(nvml, device, &seen_us[index], &use);
    for (unsigned i = 0; i < computing + drawing; i++)
        report_process(nvml, index, &processes[i], &use);
}

/* False if no GPU answers. */
static bool report(const struct nvml *nvml)
{
    unsigned count = 0, answers = 0;
    nvml_device device;

    if (!NVML_TRY(nvml, count, &count))
        return false;
    for (unsigned index = 0; index < count && index < MOST_DEVICES; index++) {
        if (NVML_TRY(nvml, device, index, &device) && report_device(nvml, index, device)) {
            report_processes(nvml, index, device);
            answers++;
        }
    }
    return answers > 0;
}

int main(int argc, char **argv)
{
    struct nvml nvml;
    long period_ms = 0;

    /* Not strtol, which has a new name from glibc 2.38 on. */
    for (const char *digit = argc == 2 ? argv[1] : ""; *digit >= '0' && *digit <= '9'; digit++)
        period_ms = period_ms % 100000 * 10 + (*digit - '0');
    if (period_ms == 0) {
        puts("lapwing-nvml is started by Lapwing's agent, not by hand");
        return 2;
    }
    prctl(PR_SET_NAME, "lapwing-nvml");
    if (!nvml_open(&nvml))
        return 1;
    puts("# gpu pid sm fb command");
    /* Naming stdout needs a copy relocation, with which this crashed under glibc 2.17. */
    while (report(&nvml) && fflush(NULL) == 0)
        nanosleep(&(struct timespec){period_ms / 1000, period_ms % 1000 * 1000000}, NULL);
    puts("no GPU answers");
    return 1;
}
