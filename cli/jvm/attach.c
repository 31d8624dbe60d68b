/* The JVM's /tmp is another user's and may be in another namespace. So it is opened below the JVM's
 * root, its entries are touched only as the JVM's user, and the socket's peer must be the JVM. */
#include "cli/jvm/attach.h"

#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/jvm/signal_check.h"

#define LISTEN_TIMEOUT_SECONDS 20
#define POLL_MILLISECONDS 10
/* A full collection of a large heap takes minutes. */
#define ANSWER_TIMEOUT_SECONDS 900
#define ANSWER_MAX_SIZE (256 * MIB)
#define PROTOCOL_VERSION "1"

typedef struct Attach {
    const Target *target;
    int tmp_fd;
    char socket_name[32], trigger_name[32];
} Attach;

static int connect_to(const Attach *attach, int socket_fd) {
    CLEANUP(closep)
    int entry = openat(attach->tmp_fd, attach->socket_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (entry < 0 || fstat(entry, &status) < 0)
        return negative_errno();
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", entry);
    return connect(socket_fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? negative_errno()
                                                                                : 0;
}

/* -ENOENT if nothing listens. */
static int try_connect(const Attach *attach, Error *error) {
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {ANSWER_TIMEOUT_SECONDS};
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    limit.tv_sec = LISTEN_TIMEOUT_SECONDS;
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    int r = target_become_its_user(attach->target) ?: connect_to(attach, fd);
    target_become_ourselves(attach->target);
    if (r < 0)
        return error_set(error, r == -ECONNREFUSED ? -ENOENT : r,
                         "cannot connect to its /tmp/%s: %m", attach->socket_name);

    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        (uint32_t)peer.pid != attach->target->status.task.pid)
        return error_set(error, -EADDRINUSE, "its /tmp/%s is another process's",
                         attach->socket_name);
    return TAKE_FD(fd);
}

/* The JVM looks in its working folder, then in /tmp, and takes a file of anyone else's as none. */
static bool is_foreign_trigger(const Attach *attach, int folder_fd) {
    struct stat status;
    return fstatat(folder_fd, attach->trigger_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_uid != attach->target->status.task.uid || !S_ISREG(status.st_mode) ||
            status.st_nlink > 1);
}

/* Locked, since a second signal would be taken as a request for a thread dump. */
static int create_trigger(const Attach *attach, Error *error) {
    CLEANUP(closep) int cwd = procfs_open(attach->target->status.task.pid, "cwd", O_PATH);
    if (is_foreign_trigger(attach, cwd) || is_foreign_trigger(attach, attach->tmp_fd))
        return error_set(error, -EEXIST,
                         "a file %s, in its /tmp or its working folder, is in the way",
                         attach->trigger_name);
    CLEANUP(closep) int fd = target_become_its_user(attach->target);
    if (fd >= 0 && (fd = openat(attach->tmp_fd, attach->trigger_name,
                                O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)) < 0)
        fd = negative_errno();
    target_become_ourselves(attach->target);
    if (fd < 0)
        return error_set(error, fd, "cannot create its /tmp/%s: %m", attach->trigger_name);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, -EBUSY,
                         "another command is attaching to it; try again in a moment");
    return TAKE_FD(fd);
}

/* The trigger tells which process was signalled, so that a later command waits for that signal. */
static int signal_once(const Attach *attach, int trigger, Error *error) {
    uint64_t start_time = attach->target->status.task.start_time, signalled = 0;
    if (pread(trigger, &signalled, sizeof(signalled), 0) > 0 && signalled == start_time)
        return 0;
    if (pwrite(trigger, &start_time, sizeof(start_time), 0) < 0 ||
        syscall(SYS_pidfd_send_signal, attach->target->pidfd, SIGQUIT, NULL, 0) < 0)
        return error_set(error, negative_errno(), "cannot signal it: %m");
    return 0;
}

static int await_listener(const Attach *attach, Error *error) {
    for (int left = LISTEN_TIMEOUT_SECONDS * 1000; left > 0; left -= POLL_MILLISECONDS) {
        if (poll(&(struct pollfd){attach->target->pidfd, POLLIN}, 1, POLL_MILLISECONDS) > 0)
            return error_set(error, -ESRCH, "it has ended");
        int fd = try_connect(attach, error);
        if (fd != -ENOENT)
            return fd;
    }
    return error_set(error, -ETIMEDOUT,
                     "it did not answer within %d s; is it frozen, or in a long pause?",
                     LISTEN_TIMEOUT_SECONDS);
}

static int start_listener(const Attach *attach, Error *error) {
    int r = signal_check(attach->target, error);
    if (r < 0)
        return r;
    CLEANUP(closep) int trigger = create_trigger(attach, error);
    if (trigger < 0)
        return trigger;
    int fd = try_connect(attach, error);
    if (fd == -ENOENT)
        fd = signal_once(attach, trigger, error) ?: await_listener(attach, error);
    /* A JVM that handles the signal late must still find the file. */
    if (fd != -ETIMEDOUT)
        (void)unlinkat(attach->tmp_fd, attach->trigger_name, 0);
    return fd;
}

int attach_connect(const Target *target, Error *error) {
    CLEANUP(closep) int tmp = target_open_folder(target, "/tmp");
    if (tmp < 0)
        return error_set(error, tmp, "cannot open its /tmp, which attach needs: %m");

    Attach attach = {target, tmp};
    uint32_t inner_pid = target->status.namespace_pid;
    snprintf(attach.socket_name, sizeof(attach.socket_name), ".java_pid%u", inner_pid);
    snprintf(attach.trigger_name, sizeof(attach.trigger_name), ".attach_pid%u", inner_pid);
    int fd = try_connect(&attach, error);
    if (fd >= 0) /* left by a command that gave up waiting */
        (void)unlinkat(tmp, attach.trigger_name, 0);
    return fd == -ENOENT ? start_listener(&attach, error) : fd;
}

int attach_run(int socket_fd, AttachCommand command, Buffer *answer, Error *error) {
    const char *const words[] = {PROTOCOL_VERSION, command.name, command.arguments[0],
                                 command.arguments[1], command.arguments[2]};
    CLEANUP(buffer_clear) Buffer request = {0};
    for (size_t i = 0; i < ELEMENTSOF(words); i++) {
        buffer_append_text(&request, words[i] ?: "");
        buffer_u8(&request, 0);
    }
    if (request.failed)
        return error_out_of_memory(error);

    int r = send(socket_fd, request.bytes.items, request.bytes.count, MSG_NOSIGNAL) < 0
                ? negative_errno()
                : file_read_fd(socket_fd, ANSWER_MAX_SIZE, answer);
    if (r < 0)
        return error_set(error, r == -EAGAIN ? -ETIMEDOUT : r, "it did not answer: %m");
    if (!startswith(buffer_text(answer), "0\n"))
        return error_set(error, -EPROTO, "it refused: '%.200s'", buffer_text(answer));
    return 0;
}
