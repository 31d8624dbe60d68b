#include "cli/jvm/signal_check.h"

#include <signal.h>

#include "base/file.h"
#include "base/units.h"
#include "runtimes/hotspot/libjvm.h"
#include "runtimes/hotspot/vm.h"
#include "runtimes/registry.h"
#include "symbolizer/indexer.h"

/* After main, Reference Handler, Finalizer and Signal Dispatcher, attach is set up. */
#define THREADS_ONCE_STARTED 5
/* From this release on, a JVM makes its socket again if that was deleted. */
#define FIRST_RELEASE_TO_RELISTEN 14
#define MAX_PROC_FILE_SIZE (64 * MIB)

/* "" if it cannot be read. */
static const char *read_proc_file(const Target *target, const char *name, Buffer *content) {
    CLEANUP(closep) int fd = procfs_open(target->status.task.pid, name, O_RDONLY);
    return fd >= 0 && file_read_fd(fd, MAX_PROC_FILE_SIZE, content) >= 0 ? buffer_text(content)
                                                                         : "";
}

static int index_library(const Target *target, Index **ret, Error *error) {
    const KernelMapping *library = &target->library;
    uint32_t pid = target->status.task.pid;
    /* The first way is open only to root. */
    CLEANUP(closep) int root = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
    CLEANUP(closep) int file = procfs_locate_mapping(pid, library->start, library->end);
    if (file < 0 && (file = file_open_in_root(root, library->path, O_PATH)) < 0)
        return error_set(error, file, "cannot open its %s: %m", library->path);

    CLEANUP(indexer_freep) Indexer *indexer = NULL;
    int r = indexer_new(&(IndexerConfig){.inspector = &runtime_inspector}, &indexer, error);
    if (r < 0)
        return r;
    IndexRequest request = {
        .file_fd = file, .root_fd = -1, .path = library->path, .depth = INDEX_NAMES};
    r = indexer_run(indexer, &request, ret);
    return r < 0 ? error_set(error, r, "cannot read its %s: %m", library->path) : 0;
}

static int open_vm(const Target *target, int memory_fd, Vm **ret, Error *error) {
    const KernelMapping *code = &target->library;
    CLEANUP(index_freep) Index *index = NULL;
    int r = index_library(target, &index, error);
    if (r < 0)
        return r;
    uint64_t address = 0;
    (void)index_mapping_address(index, code->file_offset, code->end - code->start, &address);
    RuntimeFile file = {.bias = code->start - address, .start = code->start, .end = code->end};
    if (runtime_of_index(index, &file.facts) != RUNTIME_HOTSPOT)
        file.facts = (Cursor){0};
    VmLibrary library;
    r = libjvm_locate_tables(&file, &library, error);
    return r < 0 ? r : vm_open(memory_fd, &library, ret, error);
}

static bool has_listened_before(const Target *target) {
    char name[32];
    snprintf(name, sizeof(name), "/.java_pid%u.tmp\n", target->status.namespace_pid);
    CLEANUP(buffer_clear) Buffer sockets = {0};
    return strstr(read_proc_file(target, "net/unix", &sockets), name);
}

static int check_vm(const Target *target, Vm *vm, Error *error) {
    bool disabled = true, no_signals = true;
    const VmFlag flags[] = {{"DisableAttachMechanism", &disabled},
                            {"ReduceSignalUsage", &no_signals}};
    remote_begin(&vm->remote);
    if (vm_read_flags(vm, flags, ELEMENTSOF(flags)) < ELEMENTSOF(flags))
        return error_set(error, -EPROTO, "cannot read its flags, so a signal might harm it");
    if (disabled)
        return error_set(error, -EPERM, "attach is disabled in it (-XX:+DisableAttachMechanism)");
    if (remote_uint(&vm->remote, vm->schema.roots.thread_count, sizeof(uint32_t)) <
        THREADS_ONCE_STARTED)
        return error_set(error, -EAGAIN, "it is still starting; try again in a moment");
    if (no_signals)
        return error_set(error, -EPERM, "it runs with -Xrs, and its attach socket in /tmp is gone");
    if (vm->release < FIRST_RELEASE_TO_RELISTEN && has_listened_before(target))
        return error_set(error, -ENOENT,
                         "its attach socket in /tmp was deleted, and Java %u makes no other",
                         vm->release);
    return 0;
}

static int check_status(const Target *target, Error *error) {
    CLEANUP(buffer_clear) Buffer content = {0};
    const char *status = read_proc_file(target, "status", &content);
    const char *caught = strstr(status, "\nSigCgt:");
    if (strcasestr(status, "\nState:\tT"))
        return error_set(error, -EAGAIN, "it is stopped");
    if (!caught || !(strtoull(strchr(caught, ':') + 1, NULL, 16) >> (SIGQUIT - 1) & 1))
        return error_set(error, -EAGAIN, "it does not catch SIGQUIT, which attach needs");
    return 0;
}

int signal_check(const Target *target, Error *error) {
    CLEANUP(closep) int memory_fd = procfs_open(target->status.task.pid, "mem", O_RDONLY);
    if (memory_fd < 0)
        return error_set(error, memory_fd,
                         "cannot read its flags (%m), so a signal might harm it; run as root");
    CLEANUP(vm_freep) Vm *vm = NULL;
    int r = open_vm(target, memory_fd, &vm, error);
    if (r >= 0)
        r = check_vm(target, vm, error);
    return r < 0 ? r : check_status(target, error);
}
