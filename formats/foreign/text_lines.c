#include "formats/foreign/text_lines.h"

#include <inttypes.h>

#include "base/text.h"
#include "formats/line_reader.h"

#define MAX_LINE_SIZE ((size_t)16 << 20)

char *text_line_trim(char *line) {
    line += startswith(line, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]);)
        *--end = '\0';
    return line;
}

int text_lines_visit(FILE *file, LineVisitor *visit, void *context, Error *error) {
    CLEANUP(line_reader_clear) LineReader lines = {file, MAX_LINE_SIZE};
    for (uint64_t number = 1;; number++) {
        Error reason;
        Line line;
        int r = line_reader_next(&lines, &line, &reason);
        bool is_at_end = r == 0;
        if (r > 0 && line.start + strlen(line.start) < line.end)
            r = error_set(&reason, -EBADMSG, "it has a NUL byte, which no text has");
        if (r >= 0)
            r = visit(context, is_at_end ? (char[]){""} : text_line_trim((char *)line.start),
                      &reason);
        if (r < 0)
            return error_set(error, r, "line %" PRIu64 ": %s", number - is_at_end, reason.message);
        if (is_at_end)
            return 0;
    }
}
