#include "cli/heap/dump.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/message.h"
#include "base/units.h"
#include "cli/jvm/attach.h"
#include "cli/jvm/private_folder.h"

#define DUMP_NAME "heap.hprof"
/* Small objects take twice as much in a dump, and from JDK 22 on parts of it are copied once. */
#define ROOM_PER_BYTE 3
#define SPARE_ROOM (64 * MIB)

static int check_folder(const Target *target, const char *path, bool may_be_memory, Error *error) {
    CLEANUP(closep) int fd = target_open_folder(target, path);
    struct statfs filesystem;
    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return error_set(error, fd < 0 ? fd : negative_errno(), "cannot open its %s: %m", path);
    if (filesystem.f_type == TMPFS_MAGIC && !may_be_memory)
        return error_set(error, -ENOSPC, "its %s is in memory, where a dump could get it killed",
                         path);
    ProcfsMemory memory = {0};
    (void)procfs_read_memory(target->status.task.pid, &memory);
    uint64_t needed = ROOM_PER_BYTE * memory.resident + SPARE_ROOM,
             room = filesystem.f_bavail * (uint64_t)filesystem.f_bsize;
    if (room < needed)
        return error_set(error, -ENOSPC, "its %s has %s free, and a dump may need %s", path,
                         format_size(room).text, format_size(needed).text);
    return 0;
}

static int make_folder(const Target *target, const char *chosen, PrivateFolder *folder,
                       Error *error) {
    const char *const parents[] = {chosen ?: "/var/tmp", "/tmp"};
    char name[48];
    (void)snprintf(name, sizeof(name), ".retroprof-heap-%u", target->status.namespace_pid);
    Error causes[ELEMENTSOF(parents)] = {0};
    int r = -ENOENT;
    for (size_t i = 0; r < 0 && r != -EBUSY && i < (chosen ? 1 : ELEMENTSOF(parents)); i++)
        r = check_folder(target, parents[i], chosen, &causes[i])
                ?: private_folder_make(folder, target, parents[i], name, &causes[i]);
    if (r >= 0)
        return 0;
    return error_set(error, r, "%s%s%s%s", causes[0].message, causes[1].message[0] ? ", and " : "",
                     causes[1].message,
                     r == -EBUSY ? "" : "; choose another folder with --dump-dir");
}

static int dump_into(const PrivateFolder *folder, int socket_fd, bool with_garbage, Error *error) {
    char path[PATH_MAX + sizeof(DUMP_NAME)];
    (void)snprintf(path, sizeof(path), "%s/" DUMP_NAME, folder->path);
    CLEANUP(buffer_clear) Buffer answer = {0};
    int r =
        attach_run(socket_fd, (AttachCommand){"dumpheap", {path, with_garbage ? "-all" : "-live"}},
                   &answer, error);
    if (r < 0)
        return r;
    if (!strstr(buffer_text(&answer), "Heap dump file created"))
        return error_set(error, -EIO, "it wrote no whole dump, and said '%.300s'",
                         buffer_text(&answer) + strlen("0\n"));
    int fd = private_folder_open_file(folder, DUMP_NAME, O_RDONLY);
    return fd < 0 ? error_set(error, fd, "cannot read its %s: %m", path) : fd;
}

typedef struct Outcome {
    int result;
    nsec_t pause;
    Error error;
} Outcome;

/* A JVM cannot be told to stop dumping. So a process of its own waits for the end and removes the
 * file, also if the command is interrupted or killed meanwhile. */
_Noreturn static void dump_and_remove(const Target *target, const DumpRequest *request, int jvm,
                                      int parent) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    Outcome outcome = {0};
    PrivateFolder folder = {0};
    outcome.result = make_folder(target, request->folder, &folder, &outcome.error);
    if (outcome.result >= 0) {
        log_info("process %u pauses while it %s its heap to %s", target->status.task.pid,
                 request->with_garbage ? "writes" : "collects all garbage and writes", folder.path);
        nsec_t start = clock_now(CLOCK_MONOTONIC);
        outcome.result = dump_into(&folder, jvm, request->with_garbage, &outcome.error);
        outcome.pause = clock_now(CLOCK_MONOTONIC) - start;
    }
    private_folder_remove(&folder);
    (void)message_send(parent, &outcome, sizeof(outcome), &outcome.result, outcome.result >= 0);
    _exit(EXIT_SUCCESS);
}

int heap_dump(const Target *target, const DumpRequest *request, nsec_t *ret_pause, Error *error) {
    CLEANUP(closep) int jvm = attach_connect(target, error);
    if (jvm < 0)
        return jvm;
    int ends[2], fd;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, negative_errno(), "cannot start a helper: %m");
    CLEANUP(closep) int ours = ends[0];
    pid_t helper = fork();
    if (helper == 0)
        dump_and_remove(target, request, jvm, ends[1]);
    close(ends[1]);
    Outcome outcome;
    int r = message_receive(ours, &outcome, sizeof(outcome), &fd, 1);
    if (helper > 0)
        TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
    if (r < 0)
        return error_set(error, r, "its helper could not start, or was killed");
    *ret_pause = outcome.pause;
    *error = outcome.error;
    return outcome.result < 0 ? outcome.result : fd;
}
