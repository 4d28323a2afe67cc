/* The options by which `why` and `record` judge a recording. */
#pragma once

#include "cli/command.h"
#include "diagnose/diagnosis.h"

enum { OPTION_SET = 0x400, OPTION_FAIL_ON };

/* clang-format off */
#define JUDGING_OPTIONS \
    {"set", required_argument, NULL, OPTION_SET}, \
    {"fail-on", required_argument, NULL, OPTION_FAIL_ON}
/* clang-format on */

#define JUDGING_HELP                                                                       \
    "      --set NAME=VALUE   change a threshold; `lapwing why --thresholds` lists them\n" \
    "      --fail-on LEVEL    exit with 3 at a finding of info, warning or critical, or worse\n"

struct judging {
    struct thresholds thresholds;
    bool may_fail;
    enum severity fail_on;
};

/* False if the option is not one of these. */
bool judging_take_option(struct judging *j, const struct command *command, int option);
/* EXIT_FOUND or EXIT_DONE. */
int judging_status(const struct judging *j, const struct diagnosis *d);
