#include "formats/foreign/foreign.h"

#include "base/file.h"
#include "formats/foreign/jfr_chunk.h"
#include "formats/foreign/readers.h"
#include "formats/foreign/text_lines.h"
#include "formats/hprof/search.h"
#include "formats/jsonl.h"
#include "report/known_events.h"
#include "store/format.h"

static bool has_control_characters(const char *line) {
    for (; *line; line++)
        if ((unsigned char)*line < ' ' && *line != '\t')
            return true;
    return false;
}

/* By its first line that is no comment. `text` is changed. */
static ForeignFormat detect_text(char *text, bool is_whole) {
    bool is_perfs = false;
    for (char *line; (line = strsep(&text, "\r\n"));) {
        line = text_line_trim(line);
        const char *start = line + strspn(line, " \t");
        if (has_control_characters(line))
            return FOREIGN_UNKNOWN;
        is_perfs |= streq(line, "# ========");
        if (!*start || (*start == '#' && (start != line || !perf_script_matches(line))))
            continue;
        if (*start == '{' && start[1 + strspn(start + 1, " \t")] == '"')
            return FOREIGN_JSONL;
        if (perf_script_matches(line))
            return FOREIGN_PERF_SCRIPT;
        /* One stack can be longer than all that is in view. */
        if (folded_matches(line) || (!text && !is_whole && strchr(line, ';')))
            return FOREIGN_FOLDED;
        return *start == '{' ? FOREIGN_JSONL : FOREIGN_UNKNOWN;
    }
    return is_perfs ? FOREIGN_PERF_SCRIPT : is_whole ? FOREIGN_BLANK : FOREIGN_FOLDED;
}

static bool is_old_pprof(Cursor head) {
    static const uint64_t of_64_bits[] = {0, 3};
    static const uint32_t of_32_bits[] = {0, 3};
    const char *text = (const char *)head.data;
    return startswith(text, "heap profile:") || startswith(text, "goroutine profile:") ||
           startswith(text, "--- heapz") || startswith(text, "--- contention") ||
           startswith(text, "--- mutex") ||
           (head.size >= sizeof(of_64_bits) && (memcmp(text, of_64_bits, sizeof(of_64_bits)) == 0 ||
                                                memcmp(text, of_32_bits, sizeof(of_32_bits)) == 0));
}

ForeignFormat foreign_detect(const Input *input) {
    const char *head = (const char *)input->head.data;
    if (streq(head, JFR_MAGIC) && input->head.size > strlen(JFR_MAGIC))
        return FOREIGN_JFR;
    if (startswith(head, "JAVA PROFILE 1."))
        return FOREIGN_HPROF;
    if (startswith(head, "PERFILE2") || startswith(head, "2ELIFREP"))
        return FOREIGN_PERF_DATA;
    if (strncmp(head, FORMAT_MAGIC, FORMAT_MAGIC_SIZE) == 0)
        return FOREIGN_SNAPSHOT;
    if (startswith(head, "\xff\xfe") || startswith(head, "\xfe\xff"))
        return FOREIGN_UTF16;
    if (is_old_pprof(input->head))
        return FOREIGN_OLD_PPROF;
    CLEANUP(freep) char *text = strdup(head);
    bool has_nul = strlen(head) < input->head.size;
    ForeignFormat format = text ? detect_text(text, input->is_whole_in_head) : FOREIGN_UNKNOWN;
    if (format != FOREIGN_UNKNOWN && format != FOREIGN_BLANK && *head)
        return format;
    if (pprof_matches(input->head))
        return FOREIGN_PPROF;
    return has_nul && input->is_whole_in_head ? FOREIGN_UNKNOWN : format;
}

static int store_sample(void *context, const Sample *sample) {
    Sink *sink = context;
    sink->samples++;
    return store_writer_add(sink->writer, sample);
}

static int read_heap_dump(int fd, Sink *sink, Error *error) {
    CLEANUP(heap_graph_clear) HeapGraph graph = {0};
    int r = heap_graph_read(&graph, fd, error);
    if (r < 0)
        return r;
    CLEANUP(heap_paths_clear) HeapPaths paths = heap_paths_of_none(&graph.classes, false);
    if ((r = heap_search(&graph, NULL, &paths, error)) < 0)
        return r;
    heap_graph_drop_objects(&graph);
    ProcessInfo process = process_named("java", 0);
    Sample model = {&known_event_find("heap")->type, graph.time, .host = "", .process = &process,
                    .cpu = ID_UNKNOWN};
    r = heap_paths_visit(&paths, &model, store_sample, sink);
    return r < 0 ? error_set(error, r, "cannot store its paths: %m") : 0;
}

static int read_format(Input *input, ForeignFormat format, Sink *sink, Error *error) {
    switch (format) {
    case FOREIGN_BLANK:
    case FOREIGN_FOLDED:
        return folded_read(input->file, sink, error);
    case FOREIGN_PERF_SCRIPT:
        return perf_script_read(input->file, sink, error);
    case FOREIGN_JSONL:
        return jsonl_read(input->file, store_sample, sink, error);
    case FOREIGN_PPROF:
        return pprof_read(input->file, sink, error);
    case FOREIGN_JFR:
        return jfr_read(input->file, sink, error);
    case FOREIGN_HPROF:
        return read_heap_dump(input->fd, sink, error);
    case FOREIGN_UTF16:
        return error_set(error, -EINVAL, "the text is UTF-16; save it as UTF-8");
    case FOREIGN_OLD_PPROF:
        return error_set(error, -EINVAL,
                         "it is in one of pprof's older formats; open the result of "
                         "'pprof -proto PROGRAM FILE > profile.pprof'");
    case FOREIGN_SNAPSHOT:
        return error_set(error, -EINVAL, "%s",
                         input->is_gzipped ? "it is a gzipped snapshot; unpack it with gunzip"
                                           : "it is a snapshot, which --store opens as it is");
    case FOREIGN_PERF_DATA:
        return error_set(error, -EINVAL,
                         "only perf reads perf.data, and only from a plain file; give the file "
                         "by its name, after gunzip if it is packed");
    default:
        return error_set(error, -EINVAL,
                         "its format is unknown; retroprof reads " FOREIGN_FORMAT_NAMES
                         ", plain or gzipped");
    }
}

int foreign_read(Input *input, ForeignFormat format, Sink *sink, Error *error) {
    int r = read_format(input, format, sink, error);
    if (*input->problem.message)
        return error_set(error, -EIO, "%s", input->problem.message);
    return r;
}
