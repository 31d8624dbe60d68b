/* Flame graphs as files. A file's name decides its format. */
#pragma once

#include "cli/common/options.h"
#include "formats/flame_graph.h"
#include "report/json.h"
#include "report/request.h"

bool flame_file_has_extension(const char *path);
/* For -o; the target is a const char *. */
OptionParser option_flame_path;

/* The title where the user gave none: the command with its selectors, as they were typed. */
void flame_file_append_title(const char *verb, const Request *request, Buffer *title);

typedef struct FlameSource {
    /* Fills an empty tree, as call_tree_add() does. A page may need it both ways up. */
    int (*build)(const void *context, bool inverted, double min_share, CallTree *tree);
    const void *context;
    const Coverage *coverage, *base; /* the second is NULL unless it is a diff's */
} FlameSource;

/* Of `graph` these take the title and `inverted`. The notes tell of the coverage and of the
 * summary's warnings. */
int flame_file_write_profile(const char *path, FlameGraph graph, const Profile *profile,
                             size_t key_count, const json_t *summary, Error *error);
int flame_file_write(const char *path, FlameGraph graph, const FlameSource *source,
                     const json_t *summary, Error *error);
