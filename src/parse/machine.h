/* What a machine is: its kernel, CPU and hypervisor. */
#pragma once

#include "model/facts.h"
#include "parse/files.h"

void machine_describe(const struct files *files, fact_list *facts);
