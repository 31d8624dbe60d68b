#include "cli/heap/snapshot.h"

#include <limits.h>

#include "base/file.h"
#include "cli/common/invoker.h"
#include "report/known_events.h"

int heap_snapshot_open(HeapSnapshot *snapshot, const char *path, Error *error) {
    snapshot->naming = (ProcessNaming){&snapshot->apps, USERS_INIT};
    snapshot->model = (Sample){&known_event_find("heap")->type, .cpu = ID_UNKNOWN};
    return output_open(&snapshot->output, path, error);
}

void heap_snapshot_clear(HeapSnapshot *snapshot) {
    store_writer_freep(&snapshot->writer);
    output_close(&snapshot->output);
    process_unref(snapshot->process);
    users_clear(&snapshot->naming.users);
    if (snapshot->cgroups)
        cgroup_table_free(snapshot->cgroups);
}

/* As the recorder would, so that the same selectors work. */
static Process *describe_process(const ProcfsStatus *status, ProcessNaming *naming) {
    Process *process = process_new(status->task.pid, naming);
    if (!process)
        return NULL;
    process_describe(process, &status->task);
    process_set_start(process, status->task.start_time / PROCFS_TICK);
    process_set_parent(process, status->parent_pid, status->namespace_pid);

    CLEANUP(closep) int folder = procfs_open(status->task.pid, "", O_PATH | O_DIRECTORY);
    char executable[PATH_MAX];
    if (file_read_link(folder, "exe", executable, sizeof(executable)) >= 0)
        process_set_executable(process, executable);
    CLEANUP(buffer_clear) Buffer line = {0};
    if (file_read(folder, "cmdline", ARGUMENTS_MAX_SIZE, &line) >= 0)
        process_set_arguments(process, (Arguments){buffer_text(&line), line.bytes.count});
    return process;
}

int heap_snapshot_of_process(HeapSnapshot *snapshot, const ProcfsStatus *status) {
    uint32_t pid = status->task.pid;
    users_refresh(&snapshot->naming.users);
    snapshot->process = describe_process(status, &snapshot->naming);
    int r = snapshot->process ? cgroup_table_new(&snapshot->cgroups) : -ENOMEM;
    if (r < 0)
        return r;
    Sample *model = &snapshot->model;
    model->cgroup =
        cgroup_table_get(snapshot->cgroups, cgroup_table_learn(snapshot->cgroups, 0, pid, pid));
    model->process = &snapshot->process->info;
    model->tid = pid;
    model->thread = snapshot->process->name;
    return 0;
}

/* All dumps get one name, so that two of them can be compared. */
void heap_snapshot_of_file(HeapSnapshot *snapshot) {
    snapshot->of_file = (ProcessInfo){0, ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN, .name = "java"};
    snapshot->model.process = &snapshot->of_file;
}

int heap_snapshot_add(void *context, const Sample *sample) {
    HeapSnapshot *snapshot = context;
    int r = snapshot->writer ? 0
                             : store_writer_open_snapshot(fileno(snapshot->output.file),
                                                          &snapshot->writer, NULL);
    return r < 0 ? r : store_writer_add(snapshot->writer, sample);
}

int heap_snapshot_commit(HeapSnapshot *snapshot, nsec_t pause, Error *error) {
    if (!snapshot->writer)
        return error_set(error, -ENODATA, "the heap has no objects");
    nsec_t time = snapshot->model.time;
    int r = store_writer_flush(snapshot->writer, time - pause, time + NSEC_PER_MSEC, error) ?: store_writer_finish(snapshot->writer, error) ?: output_commit(&snapshot->output, error);
    Invoker invoker = invoker_from_environment();
    if (r >= 0)
        invoker_give(&invoker, &snapshot->output);
    return r;
}
