/* A report: the page, and inside it the answers to what it would ask a server. */
#pragma once

#include "web/routes.h"

bool report_write(struct buf *out, struct recording *r, const struct showing *showing,
                  struct err *e);
