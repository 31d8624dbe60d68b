/* The text of `perf script`. A sample is a heading, and then a line for each frame from the
 * innermost on; without call graphs, the one frame follows on the heading's line.
 *
 *     shop 812/830 [003] 1531.250000: 5025125 cpu-clock:
 *             11a9 total+0x19 (/usr/bin/shop)
 *
 * Which of the heading's fields there are depends on perf's release and flags, and the thread's
 * name can hold spaces and digits. So each word is tried as the id, until the rest fits. */
#include <ctype.h>

#include "formats/foreign/frames.h"
#include "formats/foreign/readers.h"
#include "formats/foreign/text_lines.h"
#include "query/coverage.h"

#define SPACES " \t"
#define MAX_WORDS_OF_NAME 16
#define KERNEL_START 0xffff000000000000

typedef struct Text {
    const char *start;
    size_t length;
} Text;

typedef struct Heading {
    Text thread, event;
    uint64_t pid, tid, cpu, period;
    nsec_t time; /* or -1 */
    const char *rest;
} Heading;

typedef struct Reader {
    Sink *sink;
    bool is_in_sample;
    Sample sample;
    const char *lack;
    ProcessInfo process;
    Frame *of_heading;
    const char *clock;   /* the event that stands for cpu */
    Table process_names; /* by pid, from its first thread */
} Reader;

/* Moves past a number and the one character that must follow it. A space also fits the end. */
static bool take_number(const char **text, char end, uint64_t *ret) {
    bool is_none = startswith(*text, "-1");
    char *after = (char *)*text + (is_none ? 2 : 0);
    uint64_t number = isdigit((unsigned char)**text) ? strtoull(*text, &after, 10) : 0;
    if (after == *text || (end == ' ' ? !strchr(SPACES, *after) : *after != end))
        return false;
    after += *after != '\0';
    *text = end == '.' ? after : after + strspn(after, SPACES);
    *ret = number;
    return true;
}

static nsec_t take_time(const char **text) {
    const char *rest = *text;
    uint64_t seconds, fraction;
    if (!take_number(&rest, '.', &seconds))
        return -1;
    size_t digits = strspn(rest, "0123456789");
    if (digits > 9 || !take_number(&rest, ':', &fraction))
        return -1;
    for (; digits < 9; digits++)
        fraction *= 10;
    *text = rest;
    return (nsec_t)(MIN(seconds, (uint64_t)(STORE_MAX_TIME / NSEC_PER_SEC)) * NSEC_PER_SEC +
                    fraction);
}

static bool parse_from_id(const char *text, Heading *ret) {
    bool has_pid = take_number(&text, '/', &ret->pid);
    if (!take_number(&text, ' ', &ret->tid))
        return false;
    ret->pid = has_pid ? ret->pid : ret->tid;
    const char *cpu = text + 1;
    ret->cpu = ID_UNKNOWN;
    if (*text == '[' && take_number(&cpu, ']', &ret->cpu))
        text = cpu;
    ret->time = take_time(&text);
    const char *event = text;
    ret->period = 0;
    (void)take_number(&event, ' ', &ret->period);
    size_t length = strcspn(event, SPACES);
    bool has_event = length > 1 && event[length - 1] == ':' && !isdigit((unsigned char)*event);
    ret->event = (Text){event, has_event ? length - 1 : 0};
    ret->period *= has_event;
    ret->rest = has_event ? event + length : text;
    return has_event || ret->time >= 0;
}

static bool parse_heading(const char *line, Heading *ret) {
    /* That starts a comment, though a thread's name can start with a # too. */
    if (*line == '#' && strchr("#" SPACES, line[1]))
        return false;
    const char *start = line + strspn(line, " "), *end = start;
    for (int words = 0; words < MAX_WORDS_OF_NAME && *end && *line != '\t'; words++) {
        end += strspn(end, SPACES);
        end += strcspn(end, SPACES);
        ret->thread = (Text){start, end - start};
        if (parse_from_id(end + strspn(end, SPACES), ret))
            return true;
    }
    return false;
}

bool perf_script_matches(const char *line) {
    return parse_heading(line, &(Heading){0}) || strstr(line, " PERF_RECORD_");
}

/* Takes "(/usr/bin/shop)" off the end. A path can have brackets of its own: "(/a (deleted))". */
static Text take_file(Text *symbol) {
    const char *text = symbol->start;
    size_t depth = 0, at = symbol->length;
    if (at == 0 || text[at - 1] != ')')
        return (Text){text};
    do {
        at--;
        depth += (text[at] == ')') - (text[at] == '(');
    } while (at > 0 && depth > 0);
    if (depth > 0 || (at > 0 && text[at - 1] != ' '))
        return (Text){text};
    Text file = {text + at + 1, symbol->length - at - 2};
    symbol->length = at > 0 ? at - 1 : 0;
    return file;
}

/* Or NULL if the text is none. */
static Frame *parse_frame(Sink *sink, const char *text) {
    text += strspn(text, SPACES);
    size_t digits = strspn(text, "0123456789abcdef");
    if (digits == 0 || !strchr(SPACES, text[digits]))
        return NULL;
    Frame frame = {.kind = strtoull(text, NULL, 16) >= KERNEL_START ? FRAME_KERNEL : FRAME_NATIVE};
    text += digits + strspn(text + digits, SPACES);
    Text symbol = {text, strlen(text)}, file = take_file(&symbol);
    const char *plus = memrchr(text, '+', symbol.length);
    frame.name = sink_text(sink, text,
                           plus && startswith(plus, "+0x") ? (size_t)(plus - text) : symbol.length);
    if (startswith(file.start, "inlined)")) {
        frame.is_inlined = true;
        file.length = 0;
    }
    /* The address is no function's start, so all of a file's code without names is one frame. */
    const char *slash = memrchr(file.start, '/', file.length);
    if (slash && streq(frame.name ?: FRAME_NAME_UNKNOWN, FRAME_NAME_UNKNOWN)) {
        char name[FRAME_NAME_MAX];
        (void)snprintf(name, sizeof(name), "[%.*s]", (int)(file.start + file.length - slash - 1),
                       slash + 1);
        frame.name = sink_text(sink, name, strlen(name));
    }
    return frame_in_file(sink, frame, file.start, file.length);
}

/* Without the letters that say where it counts, as in "cycles:ppu". */
static const EventType *parse_event(Reader *reader, const Heading *heading) {
    Sink *sink = reader->sink;
    Text text = heading->event;
    const char *colon = memrchr(text.start, ':', text.length);
    if (colon &&
        strspn(colon + 1, "ukhIGHpPSDWeb") == (size_t)(text.start + text.length - colon - 1))
        text.length = colon - text.start;
    const char *name = sink_text(sink, text.start, text.length) ?: "samples";
    if (!streq(name, "cpu-clock") && !streq(name, "task-clock"))
        return sink_event(sink, (EventType){name, "count"});
    if (heading->period == 0)
        return sink_event(sink, (EventType){"samples", "count"});
    /* Where a file has both clocks, adding them up would count its time twice. */
    reader->clock = reader->clock ?: name;
    return sink_event(sink,
                      (EventType){reader->clock == name ? "cpu" : name, "nanoseconds", SHAPE_POINT,
                                  (nsec_t)MIN(heading->period, (uint64_t)NSEC_PER_HOUR)});
}

static int end_sample(Reader *reader, Error *error) {
    if (!reader->is_in_sample)
        return 0;
    reader->is_in_sample = false;
    if (reader->sink->stack.count == 0 && reader->of_heading)
        sink_push(reader->sink, reader->of_heading);
    return sink_add(reader->sink, reader->sample, reader->lack, error);
}

static int begin_sample(Reader *reader, const Heading *heading, Error *error) {
    Sink *sink = reader->sink;
    uint32_t pid = heading->pid;
    const char *thread = sink_text(sink, heading->thread.start, heading->thread.length);
    const char **name = table_ensure(&reader->process_names, &pid);
    if (!name)
        return error_out_of_memory(error);
    if (heading->pid == heading->tid)
        *name = thread;
    reader->process = process_named(*name ?: thread, pid);
    reader->sample = (Sample){parse_event(reader, heading),
                              heading->time < 0 ? sink->file_time : heading->time,
                              .value = heading->period ?: 1,
                              .process = &reader->process,
                              .tid = heading->tid,
                              .cpu = MIN(heading->cpu, (uint64_t)ID_UNKNOWN),
                              .thread = thread};
    reader->lack = heading->time < 0 ? TALLY_IMPORT_UNDATED : TALLY_IMPORT_SINCE_BOOT;
    reader->of_heading = parse_frame(sink, heading->rest);
    reader->is_in_sample = true;
    sink->stack.count = 0;
    return 0;
}

static int read_line(void *context, char *line, Error *error) {
    Reader *reader = context;
    Heading heading;
    if (*line == '#' && !parse_heading(line, &heading))
        return 0;
    if (!*line || strstr(line, "PERF_RECORD_"))
        return end_sample(reader, error);
    if (parse_heading(line, &heading))
        return end_sample(reader, error) ?: begin_sample(reader, &heading, error);
    Frame *frame = parse_frame(reader->sink, line);
    if (frame && reader->is_in_sample) {
        sink_push(reader->sink, frame);
        return 0;
    }
    /* -F +srcline adds "  cart.c:12" below a frame. */
    if (!frame && reader->is_in_sample && startswith(line, "  ") && strpbrk(line, ":["))
        return 0;
    return error_set(error, -EBADMSG, "expected %s, not '%.60s'",
                     reader->is_in_sample ? "an address and a function"
                                          : "a thread's name, its id and an event",
                     line + strspn(line, SPACES));
}

int perf_script_read(FILE *file, Sink *sink, Error *error) {
    Reader reader = {sink, .process_names = TABLE_OF(uint32_t, const char *)};
    int r = text_lines_visit(file, read_line, &reader, error);
    table_clear(&reader.process_names);
    return r;
}
