/* A call tree as the page's flame graph reads it; docs/web.md describes the members. */
#pragma once

#include "formats/flame_graph.h"
#include "report/json.h"

/* Appends one object: the members of `head`, then the tree, of which only `tree`, `is_diff` and
 * `inverted` are read. Returns 0 or -ENOMEM, which is also what a NULL `head` means. */
int flame_json_append(Buffer *json, const json_t *head, const FlameGraph *graph);
/* Whether the JSON would leave frames out, so that a page could not turn it over. */
bool flame_json_prunes(const CallTree *tree);
