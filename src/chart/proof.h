/* The charts that show a finding to be true: the resource, the culprit's use of it, and what the
 * victims lost. */
#pragma once

#include "chart/sheet.h"
#include "diagnose/finding.h"

/* A finding's recipe: text that says which charts to make. It outlives the diagnosis, and holds for
 * every opening of the same recording. The caller frees it. */
NEVER_NULL char *proof_recipe(const struct finding *f, const struct recording *r);
/* False if the text is no recipe for the nodes that the filter allows. */
bool proof_add(struct sheet *sheet, struct recording *r, const struct filter *filter,
               const char *recipe);
/* The span to look at first: the longest episode, and some of what came before and after. */
struct episode proof_span(const struct finding *f, const struct recording *r);
