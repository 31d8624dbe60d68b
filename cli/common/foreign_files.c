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
    bool has_folder, is_foreign;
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

static int convert(int fd, const char *path, Side *side, Error *error) {
    CLEANUP(closep) int snapshot = memfd_create("converted", MFD_CLOEXEC);
    if (snapshot < 0)
        return error_set(error, negative_errno(), "cannot make a file in memory: %m");
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    int r = store_writer_open_snapshot(snapshot, &writer, error);
    if (r < 0)
        return r;
    CLEANUP(sink_clear) Sink sink = sink_of(writer);
    Error reason;
    if ((r = read_samples(fd, path, &sink, &reason)) >= 0 && sink.samples == 0)
        r = error_set(&reason, -ENODATA, "it has no samples of a kind that is read");
    if (r < 0)
        return error_set(error, r, "%s is not a retroprof snapshot, and cannot be converted: %s",
                         path, reason.message);
    if ((r = store_writer_finish(writer, error)) < 0)
        return r;
    if (sink.main_event)
        (void)snprintf(side->event, sizeof(side->event), "%s", sink.main_event);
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
        if (!is_file || status.st_size == 0 || store_is_snapshot(fd, status.st_size))
            continue;
        side->is_foreign = true;
        int r = open_stores_is_substituted(setting->value)
                    ? 0
                    : convert(fd, setting->value, side, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Of several events in a foreign file that names none, it is the one with the most samples. */
static void choose_event(Side *side) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    Query query = {side->stores.items, side->stores.count, &SELECTION_ALL};
    const EventCoverage *most = NULL;
    size_t count = 0;
    if (!side->has_folder && query_coverage(&query, &coverage, NULL) >= 0 &&
        !coverage_find_event(&coverage, EVENT_DEFAULT))
        ARRAY_FOREACH(event, &coverage.events)
            if (event->has_stacks) {
                most = most && most->samples >= event->samples ? most : event;
                count++;
            }
    if (!most || (count > 1 && !side->is_foreign))
        side->event[0] = '\0';
    else if (!coverage_find_event(&coverage, side->event))
        (void)snprintf(side->event, sizeof(side->event), "%s", most->type.name);
}

int foreign_files_open(Request *request, bool chooses_event, Error *error) {
    CLEANUP(side_clear) Side present = {0}, base = {0};
    int r = open_side(request, "store", &present, error)
                ?: open_side(request, BASE_STORE, &base, error);
    if (r < 0 || !chooses_event || request_get(request, "event"))
        return r;
    choose_event(&present);
    if (*present.event && (r = request_set(request, "event", present.event, error)) < 0)
        return r;
    /* Two profilers have two names for one thing. Between snapshots, another event is another
     * thing. */
    if (base.stores.count == 0 || request_get(request, BASE_EVENT) ||
        !(present.is_foreign || base.is_foreign))
        return 0;
    bool is_shared = false;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    if (query_coverage(&(Query){base.stores.items, base.stores.count, &SELECTION_ALL}, &coverage,
                       NULL) >= 0)
        is_shared = coverage_find_event(&coverage, *present.event ? present.event : EVENT_DEFAULT);
    choose_event(&base);
    return is_shared
               ? 0
               : request_set(request, BASE_EVENT, *base.event ? base.event : EVENT_DEFAULT, error);
}
