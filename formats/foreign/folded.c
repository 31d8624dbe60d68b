/* Folded stacks: "outer;inner COUNT" a line, as FlameGraph's scripts and most profilers write. */
#include <ctype.h>
#include <math.h>

#include "base/units.h"
#include "formats/foreign/frames.h"
#include "formats/foreign/readers.h"
#include "formats/foreign/text_lines.h"
#include "query/coverage.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

static const struct {
    const char *suffix;
    FrameKind kind;
} annotations[] = {
    {"_[k]", FRAME_KERNEL},       {"_[j]", FRAME_JAVA_COMPILED},    {"_[1]", FRAME_JAVA_COMPILED},
    {"_[i]", FRAME_JAVA_INLINED}, {"_[0]", FRAME_JAVA_INTERPRETED},
};

typedef struct Reader {
    Sink *sink;
    uint64_t lines, with_two_counts;
} Reader;

/* The last word, if it is a number with a stack before it. */
static const char *find_count(const char *line) {
    const char *count = line + strlen(line);
    while (count > line && strchr(DIGITS ".", count[-1]))
        count--;
    const char *rest = count + strspn(count, DIGITS);
    if (rest == count || (*rest == '.' && rest[1 + strspn(rest + 1, DIGITS)]))
        return NULL;
    return count > line + strspn(line, " \t") && strchr(" \t", count[-1]) ? count : NULL;
}

bool folded_matches(const char *line) {
    return find_count(line);
}

/* "java/lang/Thread.run", as async-profiler writes it unless it is told to annotate. The packages
 * of Go and Clojure end in small letters, and a script's path in its extension. */
static bool is_java_method(const char *name) {
    const char *class = name + strspn(name, LOWER_CASE DIGITS "_/"), *dot = strrchr(class, '.');
    return islower((unsigned char)*name) && class[-1] == '/' && isupper((unsigned char)*class) &&
           dot && dot[1] && !strpbrk(class, " :(") && frame_kind_of_source(name) == FRAME_NATIVE;
}

static Frame *parse_frame(Sink *sink, char *name) {
    Frame frame = {0};
    size_t length = strlen(name);
    for (size_t i = 0; i < ELEMENTSOF(annotations); i++)
        if (endswith(name, annotations[i].suffix)) {
            frame.kind = annotations[i].kind;
            length -= strlen(annotations[i].suffix);
        }
    if (frame.kind == FRAME_NATIVE && is_java_method(name))
        frame.kind = FRAME_JAVA_COMPILED;
    bool is_java = frame.kind != FRAME_NATIVE && frame.kind != FRAME_KERNEL;
    for (char *slash = name; is_java && (slash = strchr(slash, '/'));)
        *slash = '.';
    frame.name = sink_text(sink, name, length);
    return frame_from_names(sink, frame);
}

static int read_line(void *context, char *line, Error *error) {
    Reader *reader = context;
    Sink *sink = reader->sink;
    line += strspn(line, " \t");
    const char *count = find_count(line);
    /* A frame can start with a # too, as Ruby's "#<Class:Cart>" does. */
    if (!*line || (*line == '#' && (!count || strchr("# \t", line[1]))))
        return 0;
    if (!count)
        return error_set(error, -EBADMSG, "expected frames, a space and a count, not '%.60s'",
                         line);
    uint64_t value;
    if (strchr(count, '.'))
        value = (uint64_t)fmin(round(strtod(count, NULL)), 0x1p63);
    else if (parse_unsigned(count, UINT64_MAX, &value) < 0)
        value = UINT64_MAX;
    if (value == 0 && count[strspn(count, "0.")])
        return error_set(error, -EBADMSG, "the count %.30s would be rounded to 0", count);
    if (value == 0)
        return 0;

    char *end = line + (count - line);
    while (strchr(" \t", end[-1]))
        end--;
    *end = '\0';
    reader->lines++;
    reader->with_two_counts += find_count(line) != NULL;
    sink->stack.count = 0;
    for (char *separator; (separator = memrchr(line, ';', end - line)); end = separator) {
        sink_push(sink, parse_frame(sink, separator + 1));
        *separator = '\0';
    }
    sink_push(sink, parse_frame(sink, line));
    Sample sample = {sink_event(sink, (EventType){"samples", "count"}),
                     sink->file_time,
                     .value = value,
                     .merged = value,
                     .tid = ID_UNKNOWN,
                     .cpu = ID_UNKNOWN};
    return sink_add(sink, sample, TALLY_IMPORT_UNDATED, error);
}

int folded_read(FILE *file, Sink *sink, Error *error) {
    Reader reader = {sink};
    int r = text_lines_visit(file, read_line, &reader, error);
    /* A frame's name can end in a number, but not that of every stack. */
    if (r >= 0 && reader.lines > 2 && reader.with_two_counts == reader.lines)
        return error_set(error, -EBADMSG,
                         "each line has two counts, as in a comparison; give 'retroprof diff' the "
                         "two profiles instead");
    return r;
}
