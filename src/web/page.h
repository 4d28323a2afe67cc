/* The web page, which the build puts inside the program as one HTML file. */
#pragma once

#include "base/err.h"
#include "base/span.h"

/* NO_SPAN, and the reason in `e`, in a build that has none. */
struct span page_html(struct err *e);
