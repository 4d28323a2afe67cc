/* A diagnosis, for people and for programs. */
#pragma once

#include <stdio.h>

#include "diagnose/diagnosis.h"

/* With `all` false, a long list of findings that are only `info` is cut short. */
void print_diagnosis(FILE *out, const struct diagnosis *d, bool all);
void print_diagnosis_json(FILE *out, const struct diagnosis *d);
/* What `record` ends with, on stderr. */
void print_closing_summary(const char *path);
