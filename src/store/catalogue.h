/* Reads a recording's notes and its list of blocks, stepping over damage. Private to store/. */
#pragma once

#include "store/recording.h"

bool catalogue_load(struct recording *r, struct err *e);
