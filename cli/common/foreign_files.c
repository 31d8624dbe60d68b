#include "cli/common/foreign_files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/common/perf_script.h"
#include "formats/foreign/foreign.h"
#include "query/open_stores.h"

#define BASE_STORE REQUEST_BASE_PREFIX "store"
#define BASE_EVENT REQUEST_BASE_PREFIX "event"

/* The stores of the selection, or of a comparison's base. */
typedef struct Side {
    ARRAY(const char *) stores;
    bool has_folder, is_converted;
    char event[128]; /* that it is about, or empty for the usual one */
} Side;

static void side_clear(Side *side) {
    array_clear(&side->stores);
}

static int read_samples(int fd, const char *path, Sink *sink, Error *error) {
    CLEANUP(input_close) Input input = {0};
    int r = input_open(&input, fd, error);
    if (r < 0)
        return r;
    struct stat status;
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    sink->file_time = is_file ? MAX(status.st_mtime, 1) * NSEC_PER_SEC : clock_now(CLOCK_REALTIME);
    ForeignFormat format = foreign_detect(&input);
    if (format == FOREIGN_PERF_DATA && path && is_file && !input.is_gzipped)
        return perf_script_run(path, sink, error);
    return foreign_read(&input, format, sink, error);
}

int foreign_file_read(const char *path, StoreWriter *writer, uint64_t *ret_samples, Error *error) {
    CLEANUP(closep) int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (path && fd < 0)
        return error_set(error, negative_errno(), "%m");
    CLEANUP(sink_clear) Sink sink = sink_of(writer);
    int r = read_samples(path ? fd : STDIN_FILENO, path, &sink, error);
    *ret_samples = sink.samples;
    return r;
}

static int convert(int fd, const char *path, Error *error) {
    CLEANUP(closep) int snapshot = memfd_create("converted", MFD_CLOEXEC);
    if (snapshot < 0)
        return error_set(error, negative_errno(), "cannot make a file in memory: %m");
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    int r = store_writer_open_snapshot(snapshot, &writer, error);
    if (r < 0)
        return r;
    /* First, so that every segment has it. */
    if (store_writer_note(writer, NOTE_CONVERTED, "it was read from a file of another format") < 0)
        return error_out_of_memory(error);
    CLEANUP(sink_clear) Sink sink = sink_of(writer);
    Error reason;
    if ((r = read_samples(fd, path, &sink, &reason)) >= 0 && sink.samples == 0)
        r = error_set(&reason, -ENODATA, "it has no samples, or none of a kind that is read");
    if (r < 0)
        return error_set(error, r, "%s is not a retroprof snapshot, and cannot be converted: %s",
                         path, reason.message);
    if (sink.main_event && store_writer_note(writer, NOTE_CONVERTED_EVENT, sink.main_event) < 0)
        return error_out_of_memory(error);
    if ((r = store_writer_finish(writer, error)) < 0)
        return r;
    return open_stores_substitute(path, TAKE_FD(snapshot)) < 0 ? error_out_of_memory(error) : 0;
}

/* What cannot be opened is left to the query, which says why. */
static int open_side(const Request *request, const char *name, Side *side, Error *error) {
    ARRAY_FOREACH(setting, &request->settings) {
        if (!streq(setting->name, name))
            continue;
        if (ARRAY_PUSH(&side->stores, setting->value) < 0)
            return error_out_of_memory(error);
        CLEANUP(closep) int fd = open(setting->value, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        struct stat status;
        bool is_file = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
        side->has_folder |= !is_file;
        if (!is_file || status.st_size == 0 || store_is_snapshot(fd, status.st_size) ||
            open_stores_is_substituted(setting->value))
            continue;
        int r = convert(fd, setting->value, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Of several events in a converted file that names none, it is the one with the most samples. A
 * folder can be too large to look into for this. */
static void choose_event(Side *side) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Query query = {side->stores.items, side->stores.count, &SELECTION_ALL};
    if (side->has_folder || query_coverage(&query, &coverage, NULL) < 0)
        return;
    side->is_converted = coverage_note(&coverage, NOTE_CONVERTED);
    const EventCoverage *most = NULL;
    size_t count = 0;
    ARRAY_FOREACH(event, &coverage.events)
        if (event->has_stacks) {
            most = most && most->samples >= event->samples ? most : event;
            count++;
        }
    if (!most || (count > 1 && !side->is_converted) ||
        coverage_find_event(&coverage, EVENT_DEFAULT))
        return;
    const EventCoverage *named =
        coverage_find_event(&coverage, coverage_note(&coverage, NOTE_CONVERTED_EVENT) ?: "");
    (void)snprintf(side->event, sizeof(side->event), "%s", (named ?: most)->type.name);
}

int foreign_files_open(Request *request, EventChoice choice, Error *error) {
    CLEANUP(side_clear) Side present = {0}, base = {0};
    int r = open_side(request, "store", &present, error)
                ?: open_side(request, BASE_STORE, &base, error);
    if (r < 0 || choice == EVENT_CHOICE_NONE || request_get(request, "event"))
        return r;
    choose_event(&present);
    if (*present.event && (present.is_converted || choice == EVENT_CHOICE_ANY_FILE) &&
        (r = request_set(request, "event", present.event, error)) < 0)
        return r;
    if (base.stores.count == 0 || request_get(request, BASE_EVENT))
        return 0;
    choose_event(&base);
    /* Two profilers have two names for one thing. Between snapshots, another event is another
     * thing. */
    if (!present.is_converted && !base.is_converted)
        return 0;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Query query = {base.stores.items, base.stores.count, &SELECTION_ALL};
    if (query_coverage(&query, &coverage, NULL) >= 0 &&
        coverage_find_event(&coverage, *present.event ? present.event : EVENT_DEFAULT))
        return 0;
    return request_set(request, BASE_EVENT, *base.event ? base.event : EVENT_DEFAULT, error);
}
