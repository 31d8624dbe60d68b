/* retroprof heap: a JVM's heap by class or by what holds it, as a snapshot of the event `heap`. */
#include <inttypes.h>
#include <limits.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/common/options.h"
#include "cli/heap/dump.h"
#include "cli/heap/snapshot.h"
#include "cli/jvm/attach.h"
#include "cli/verbs.h"
#include "formats/hprof/search.h"
#include "report/command.h"
#include "runtimes/hotspot/histogram.h"

typedef struct Census {
    const char *operand;
    uint32_t pid; /* or 0 for a file */
    DumpRequest dump;
    bool with_paths;
    const char *root;

    Target target;
    HeapSnapshot snapshot;
    ClassUse total;
    nsec_t pause;
} Census;

static int add_classes(Census *census, const Table *classes) {
    int r = 0;
    for (size_t i = 0; r >= 0 && i < classes->count; i++) {
        const ClassUse *use = table_value(classes, i);
        Frame class = {.name = table_key(classes, i), .kind = FRAME_MARKER};
        Sample sample = census->snapshot.model;
        sample.value = use->bytes;
        sample.count = use->instances;
        sample.labels = &(Label){"class", class.name};
        sample.stack = (Frame *[]){&class};
        sample.label_count = sample.depth = 1;
        r = heap_snapshot_add(&census->snapshot, &sample);
    }
    return r;
}

static int explain_writing(const Census *census, int r, Error *error) {
    return r < 0 ? error_set(error, r, "cannot write %s: %m", census->snapshot.output.path) : 0;
}

static int count_classes(Census *census, Error *error) {
    CLEANUP(closep) int socket_fd = attach_connect(&census->target, error);
    if (socket_fd < 0)
        return socket_fd;
    bool with_garbage = census->dump.with_garbage;
    log_info("process %u pauses while it %s its heap", census->pid,
             with_garbage ? "counts" : "collects all garbage and counts");
    CLEANUP(buffer_clear) Buffer answer = {0};
    CLEANUP(table_clear) Table classes = HISTOGRAM_INIT;
    nsec_t start = clock_now(CLOCK_MONOTONIC);
    int r = attach_run(socket_fd, (AttachCommand){"inspectheap", {with_garbage ? "-all" : "-live"}},
                       &answer, error);
    census->pause = clock_now(CLOCK_MONOTONIC) - start;
    census->snapshot.model.time = clock_now(CLOCK_REALTIME);
    return r ?: histogram_parse(buffer_text(&answer), &classes, &census->total, error) ?: explain_writing(census, add_classes(census, &classes), error);
}

static int find_paths(Census *census, int fd, Error *error) {
    CLEANUP(heap_graph_clear) HeapGraph graph = {0};
    int r = heap_graph_read(&graph, fd, error);
    if (r < 0)
        return r;
    CLEANUP(heap_paths_clear) HeapPaths paths = heap_paths_of_none(&graph.classes, census->root);
    if ((r = heap_search(&graph, census->root, &paths, error)) < 0)
        return r;
    heap_graph_drop_objects(&graph);
    census->total = (ClassUse){paths.objects, paths.bytes};
    if (paths.pruned_bytes > 0)
        log_warning(
            "%s lie beyond the first %d paths or %d steps, and show under " FRAME_NAME_PRUNED,
            format_size(paths.pruned_bytes).text, HEAP_MAX_PATHS, HEAP_MAX_PATH_LENGTH);
    Sample *model = &census->snapshot.model;
    if (!census->pid)
        model->time = graph.time;
    return explain_writing(
        census, heap_paths_visit(&paths, model, heap_snapshot_add, &census->snapshot), error);
}

static int inspect_process(Census *census, Error *error) {
    int r = target_open(&census->target, census->pid, error);
    if (r < 0)
        return r;
    if (heap_snapshot_of_process(&census->snapshot, &census->target.status) < 0)
        return error_out_of_memory(error);
    if (!census->with_paths && !census->root)
        return count_classes(census, error);
    CLEANUP(closep) int fd = heap_dump(&census->target, &census->dump, &census->pause, error);
    census->snapshot.model.time = clock_now(CLOCK_REALTIME);
    return fd < 0 ? fd : find_paths(census, fd, error);
}

static int inspect_file(Census *census, Error *error) {
    CLEANUP(closep) int fd = open(census->operand, O_RDONLY | O_CLOEXEC);
    heap_snapshot_of_file(&census->snapshot);
    return fd < 0 ? error_set(error, negative_errno(), "%m") : find_paths(census, fd, error);
}

/* The file is opened first, so that no JVM pauses for a snapshot that cannot be kept. */
static int take_snapshot(Census *census, const char *path, Error *error) {
    int r = heap_snapshot_open(&census->snapshot, path, error);
    if (r < 0)
        return r;
    Error cause;
    r = (census->pid ? inspect_process : inspect_file)(census, &cause);
    if (r < 0)
        return error_set(error, r, "cannot inspect the heap %s %s: %s",
                         census->pid ? "of process" : "in", census->operand, cause.message);
    if ((r = heap_snapshot_commit(&census->snapshot, census->pause, error)) < 0)
        return r;
    char pause[64] = "";
    if (census->pid)
        (void)snprintf(pause, sizeof(pause), "the pause took at most %" PRId64 " ms; ",
                       census->pause / NSEC_PER_MSEC + 1);
    CLEANUP(buffer_clear) Buffer store = {0};
    command_append_option(&store, "store", path);
    log_info("%swrote %" PRIu64 " objects of %s to %s; see 'retroprof top%s --event heap'", pause,
             census->total.instances, format_size(census->total.bytes).text, path,
             buffer_text(&store) ?: "");
    return 0;
}

int verb_heap(int argc, char **argv) {
    Census census = {.target = TARGET_INIT};
    const char *path = NULL;
    const Option options[] = {
        {"output", 'o', "FILE", "Where to write the snapshot", option_string, &path},
        {"all", 0, NULL, "Count garbage too, which spares the full collection", option_flag,
         &census.dump.with_garbage},
        {"paths", 0, NULL, "Find what holds each object, from a heap dump", option_flag,
         &census.with_paths},
        {"root", 0, "CLASS.FIELD", "Only what this static field reaches, object by object",
         option_string, &census.root},
        {"dump-dir", 0, "DIR", "Where the JVM writes that dump, as it sees the path", option_string,
         &census.dump.folder},
        {0},
    };
    const Usage usage = {
        .synopsis = "PID|DUMP -o FILE [OPTION]...",
        .description =
            "Counts a running JVM's live objects and their bytes by class. The JVM pauses\n"
            "for a full garbage collection: about a second for ten million objects. With\n"
            "--paths it pauses several times as long, and the snapshot tells what holds\n"
            "them. DUMP is an .hprof file that you have already, plain or gzipped.",
        .examples = "sudo retroprof heap 812 --paths -o before.rprof\n"
                    "sudo retroprof heap 812 --paths -o after.rprof\n"
                    "retroprof diff --event heap --base-store before.rprof --store after.rprof\n"
                    "retroprof heap java_pid812.hprof --root shop.Cart.CACHE -o cache.rprof",
        .options = options,
        .operand = "PID",
    };
    census.operand = options_parse(&usage, argc, argv)[0];
    uint64_t pid = 0;
    if ((parse_unsigned(census.operand, INT_MAX, &pid) < 0 || pid == 0) &&
        access(census.operand, F_OK) < 0 && errno == ENOENT)
        return usage_error("heap", "'%.200s' is no process id, and no file", census.operand);
    if (!path)
        return usage_error("heap", "give -o FILE, the snapshot to write");
    if (census.dump.folder && census.dump.folder[0] != '/')
        return usage_error("heap", "--dump-dir needs a path from the JVM's root, such as /data");
    census.pid = pid;

    Error error;
    int r = take_snapshot(&census, path, &error);
    heap_snapshot_clear(&census.snapshot);
    target_clear(&census.target);
    return r < 0 ? exit_failure(&error) : EXIT_SUCCESS;
}
