#include "cli/judging.h"

bool judging_take_option(struct judging *j, const struct command *command, int option)
{
    struct err e;

    if (option == OPTION_SET && !thresholds_set(&j->thresholds, optarg, &e))
        usage_error(command, "--set: %s", e.text);
    if (option != OPTION_FAIL_ON)
        return option == OPTION_SET;
    for (j->fail_on = SEVERITY_INFO; strcmp(optarg, severity_name(j->fail_on)) != 0; j->fail_on++)
        if (j->fail_on == SEVERITY_CRITICAL)
            usage_error(command, "--fail-on takes info, warning or critical, not '%s'", optarg);
    return j->may_fail = true;
}

int judging_status(const struct judging *j, const struct diagnosis *d)
{
    return j->may_fail && diagnosis_reaches(d, j->fail_on) ? EXIT_FOUND : EXIT_DONE;
}
