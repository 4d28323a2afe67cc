/* One cause gives one finding: the symptoms become its evidence. Private to diagnose/. */
#pragma once

#include "diagnose/finding.h"

void fold_symptoms(finding_list *findings);
