/* Flame graphs as files. A file's name decides its format. */
#pragma once

#include "cli/common/options.h"
#include "query/report/flame_graph.h"
#include "query/report/json.h"

/* Draws all of one store: its cpu samples, or without those another event's. */
int flame_write_file(const char *store, const char *path, Error *error);

/* For -o; the target is a const char *. */
OptionParser option_flame_path;

/* Links the tree and writes it. The notes tell of `coverage`, of `base` if this is a diff, and of
 * the summary's warnings. */
int flame_write_tree(const char *path, FlameGraph graph, CallTree *tree, const Coverage *coverage,
                     const Coverage *base, const json_t *summary, Error *error);
