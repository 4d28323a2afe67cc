/* A diagnosis, for people and for programs. */
#pragma once

#include <stdio.h>

#include "cli/judging.h"

/* The line that comes before the findings, for the caller to free; NULL if none is needed. */
char *verdict_on(const struct diagnosis *d);
/* With `all` false, it fits one screen. */
void print_diagnosis(FILE *out, const struct diagnosis *d, bool all);
void print_diagnosis_json(FILE *out, const struct diagnosis *d);
/* What `record` ends with, on stderr. Returns judging_status. */
int print_closing_summary(const char *path, const struct judging *judging);
