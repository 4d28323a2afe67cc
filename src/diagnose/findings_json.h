/* A diagnosis, for programs. */
#pragma once

#include <jansson.h>

#include "diagnose/diagnosis.h"

/* A string that is valid whatever the bytes were; null for NULL. */
json_t *json_text(const char *text);
NEVER_NULL json_t *json_diagnosis(const struct diagnosis *d);
