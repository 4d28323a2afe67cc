/* Tells a recording from everything else, and connects to it. Private to store/. */
#pragma once

#include "store/recording.h"

bool opening_connect(struct recording *r, struct err *e);
/* Closing any descriptor of a file drops every lock that the process has on it, those of other
 * threads too. So no opening closes one between these two. */
void opening_begin_reading(void);
void opening_end_reading(void);
