/* Tells a recording from everything else, and connects to it. Private to store/. */
#pragma once

#include "store/recording.h"

bool opening_connect(struct recording *r, struct err *e);
