/* Works out when a node was not recorded, and why. Private to store/. */
#pragma once

#include "store/recording.h"

void gaps_find(const struct recording *r, struct recorded_node *node);
