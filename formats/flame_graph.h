/* What a flame graph shows, in whichever format it is drawn. */
#pragma once

#include <stdio.h>

#include "report/call_tree.h"

/* An SVG leaves out narrower frames, which would be a tenth of a pixel wide. */
#define FLAME_SVG_MIN_SHARE (1.0 / 11800)

/* All is borrowed. Strings may hold any bytes. */
typedef struct FlameGraph {
    const CallTree *tree; /* linked by name */
    /* For a page that cannot turn `tree` over, as that lacks frames: the same the other way up. */
    const CallTree *turned;
    const char *title;
    const char *const *notes; /* lines below the title: the window, gaps and warnings */
    size_t note_count;
    const char *unit; /* the event's */
    bool is_diff;     /* widths are the present's, and colours the change from the base */
    bool inverted;
} FlameGraph;

/* A picture whose frames have tooltips, and which a browser can zoom and search. Returns 0 or
 * -ENOMEM, and leaves errors of writing in `file`. */
int flame_svg_write(FILE *file, const FlameGraph *graph);
