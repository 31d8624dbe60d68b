/* Visits the lines of a text as people save it: with any line ends, marks of byte order, and spaces
 * at a line's end, all of which are taken off. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* `line` may be changed. */
typedef int LineVisitor(void *context, char *line, Error *error);

/* A visitor's message gets the line's number. After the last line, it is given an empty one. */
int text_lines_visit(FILE *file, LineVisitor *visit, void *context, Error *error);

/* Does to one line what the above does to each. */
char *text_line_trim(char *line);
