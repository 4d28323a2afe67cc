#include "cli/findings.h"
#include "cli/source.h"

enum { OPTION_JSON = 0x100, OPTION_ALL, OPTION_HOG_CPU, OPTION_HOG_MEMORY };

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        SOURCE_OPTIONS,
        {"json", no_argument, NULL, OPTION_JSON},
        {"all", no_argument, NULL, OPTION_ALL},
        {"hog-cpu", required_argument, NULL, OPTION_HOG_CPU},
        {"hog-memory", required_argument, NULL, OPTION_HOG_MEMORY},
        HELP_OPTION,
        {0}};
    const struct command *self = &why_command;
    struct thresholds thresholds = DEFAULT_THRESHOLDS;
    struct source source = {0};
    bool json = false, all = false;

    for (int option; (option = next_option(self, argc, argv, ":h", options)) != -1;) {
        json |= option == OPTION_JSON;
        all |= option == OPTION_ALL;
        if (option == OPTION_HOG_CPU)
            thresholds.hog_cpu_percent = number_option(self, "--hog-cpu", optarg, 1, 1e6);
        if (option == OPTION_HOG_MEMORY)
            thresholds.hog_memory_percent = number_option(self, "--hog-memory", optarg, 0.1, 100);
        source_take_option(&source, self, option);
    }
    if (argc - optind > 1)
        usage_error(self, "unexpected '%s'; why reads one recording", argv[optind + 1]);
    if (!source_open(&source, self, argv[optind]))
        return EXIT_FAILED;
    struct diagnosis d = diagnose(source.recording, &source.filter, &thresholds);

    if (json)
        print_diagnosis_json(stdout, &d);
    else
        print_diagnosis(stdout, &d, all);
    diagnosis_free(&d);
    source_close(&source);
    return EXIT_DONE;
}

const struct command why_command = {
    "why", "say what slowed a recording down, where, and who did it",
    "Usage: lapwing why RECORDING [OPTIONS]\n\n"
    "Lists findings, worst first, and then what the recording cannot tell. A warning means that\n"
    "someone lost time, or that something is running out; the rest is info.\n\n"
    "      --json             print {\"findings\": [...], \"blind_spots\": [...]}\n"
    "      --all              do not cut a long list short\n"
    "      --hog-cpu PERCENT  of one core, from which a process is a hog (50)\n"
    "      --hog-memory PERCENT  of a node's memory, from which a process is a hog "
    "(50)\n" SOURCE_HELP "\nExamples:\n"
    "  lapwing why run.lap\n"
    "  lapwing why run.lap --node n3 --from 03:10 --to 03:15\n"
    "  lapwing why run.lap --json | jq '.findings[0].culprit'\n",
    run};
