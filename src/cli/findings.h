/* A diagnosis, for people. */
#pragma once

#include <stdio.h>

#include "cli/judging.h"

/* With `all` false, it fits one screen. */
void print_diagnosis(FILE *out, const struct diagnosis *d, bool all);
/* What `record` ends with, on stderr. Returns judging_status. */
int print_closing_summary(const char *path, const struct judging *judging);
