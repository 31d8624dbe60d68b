#include "cli/record/java_agent.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "agent/session.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/jvm/attach.h"
#include "cli/jvm/private_folder.h"

#define OPTIONS_VARIABLE "JAVA_TOOL_OPTIONS"
#define SESSION_NAME "session"
#define MAX_AGENT_SIZE (16 * MIB)
#define MAX_REPORTS_SIZE (8 * MIB)
#define RESTORE_PATIENCE_SECONDS 20
#define POLL_MILLISECONDS 10

bool java_agent_may_count(const CallTarget *target) {
    const char *function = target->function;
    return !target->library && !strstr(function, ".(") &&
           memchr(function, '.', strcspn(function, "("));
}

/* As it is installed, or else as it is built. The caller frees the path. */
static char *find_library(Error *error) {
    static const char *const folders[] = {"../lib/retroprof", "../agent"};
    char own[PATH_MAX] = "", path[2 * PATH_MAX], *found = NULL;
    (void)file_read_link(AT_FDCWD, "/proc/self/exe", own, sizeof(own));
    int length = (int)(basename(own) - own);
    for (size_t i = 0; !found && i < ELEMENTSOF(folders); i++) {
        (void)snprintf(path, sizeof(path), "%.*s%s/" AGENT_FILE_NAME, length, own, folders[i]);
        found = realpath(path, NULL);
    }
    if (!found)
        error_format(error, -ENOENT,
                     "Java methods need %.*s%s/" AGENT_FILE_NAME ", which is not installed", length,
                     own, folders[0]);
    return found;
}

/* Takes `fd`. */
static int begin_session(JavaAgent *agent, int fd, const CallTargets *targets, Error *error) {
    if (fd < 0 || !(agent->session = fdopen(fd, "r+")) || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, fd < 0 ? fd : negative_errno(),
                         "cannot make a file for the Java agent: %m");
    ARRAY_FOREACH(target, targets)
        (void)fprintf(agent->session, "%s\n",
                      java_agent_may_count(target) ? target->function : "-");
    if (fputc('\n', agent->session) < 0 || fflush(agent->session) != 0)
        return error_set(error, negative_errno(), "cannot write a file for the Java agent: %m");
    agent->read_up_to = ftello(agent->session);
    return 0;
}

int java_agent_offer(JavaAgent *agent, const CallTargets *targets, const Invoker *invoker,
                     Error *error) {
    CLEANUP(freep) char *library = find_library(error);
    if (!library)
        return -ENOENT;
    char path[] = "/tmp/.retroprof-calls-XXXXXX";
    int fd = mkostemp(path, O_CLOEXEC);
    agent->path = fd < 0 ? NULL : strdup(path);
    int r = begin_session(agent, fd < 0 ? negative_errno() : fd, targets, error);
    if (r < 0)
        return r;
    CLEANUP(buffer_clear) Buffer options = {0};
    const char *own = getenv(OPTIONS_VARIABLE);
    buffer_printf(&options, "%s%s'-agentpath:%s=%s'", own ?: "", own ? " " : "", library, path);
    if ((invoker->known && fchown(fd, invoker->uid, invoker->gid) < 0) || !buffer_text(&options) ||
        setenv(OPTIONS_VARIABLE, buffer_text(&options), true) < 0)
        return error_set(error, negative_errno(), "cannot offer the Java agent to the command: %m");
    log_info("if the command starts a JVM, that loads retroprof's agent, which changes the methods "
             "to count");
    return 0;
}

static bool can_run_code_in(const Target *target, const char *path) {
    CLEANUP(closep) int fd = target_open_folder(target, path);
    struct statvfs filesystem;
    return fd >= 0 && fstatvfs(fd, &filesystem) == 0 &&
           !(filesystem.f_flag & (ST_NOEXEC | ST_RDONLY));
}

/* Always under the same path, so that the JVM loads it only once. */
static int place_library(const Target *target, PrivateFolder *folder, Error *error) {
    CLEANUP(freep) char *library = find_library(error);
    CLEANUP(buffer_clear) Buffer content = {0};
    int r = library ? file_read(AT_FDCWD, library, MAX_AGENT_SIZE, &content) : -ENOENT;
    if (r < 0)
        return library ? error_set(error, r, "cannot read %s: %m", library) : r;
    const char *parent = can_run_code_in(target, "/tmp") ? "/tmp" : "/var/tmp";
    if (!can_run_code_in(target, parent))
        return error_set(error, -EPERM,
                         "code cannot be written to and run from its /tmp or /var/tmp");
    char name[64];
    (void)snprintf(name, sizeof(name), ".retroprof-%u-%016" PRIx64, target->status.namespace_pid,
                   (uint64_t)XXH3_64bits_withSeed(content.bytes.items, content.bytes.count,
                                                  target->status.task.start_time));
    if ((r = private_folder_make(folder, target, parent, name, error)) < 0)
        return r;
    CLEANUP(closep) int fd = private_folder_open_file(folder, AGENT_FILE_NAME, O_WRONLY | O_CREAT);
    r = fd < 0 ? fd : file_write_all(fd, content.bytes.items, content.bytes.count);
    return r < 0 ? error_set(error, r, "cannot write to its %s: %m", folder->path) : 0;
}

static int load_into(JavaAgent *agent, CallTargets *targets, const Target *target, Error *error) {
    CLEANUP(closep) int socket_fd = attach_connect(target, error);
    CLEANUP(private_folder_remove) PrivateFolder folder = {0};
    int r = socket_fd < 0 ? socket_fd : place_library(target, &folder, error);
    if (r < 0 ||
        (r = begin_session(agent, private_folder_open_file(&folder, SESSION_NAME, O_RDWR | O_CREAT),
                           targets, error)) < 0)
        return r;
    agent->pid = target->status.task.pid;
    log_info("loading retroprof's agent into process %u; it changes the methods to count, and puts "
             "them back at the end",
             agent->pid);
    char library[PATH_MAX + sizeof(AGENT_FILE_NAME)], session[sizeof(library)];
    (void)snprintf(library, sizeof(library), "%s/" AGENT_FILE_NAME, folder.path);
    (void)snprintf(session, sizeof(session), "%s/" SESSION_NAME, folder.path);
    CLEANUP(buffer_clear) Buffer answer = {0};
    if ((r = attach_run(socket_fd, (AttachCommand){"load", {library, "true", session}}, &answer,
                        error)) < 0)
        return r;
    java_agent_read(agent, targets);
    if (agent->started > 0)
        return 0;
    return agent->failure.message[0]
               ? error_set(error, -EPROTO, "%s", agent->failure.message)
               : error_set(error, -EPROTO, "it did not run the agent, and said '%.300s'",
                           buffer_text(&answer) + strlen("0\n"));
}

int java_agent_load(JavaAgent *agent, CallTargets *targets, uint32_t pid, Error *error) {
    CLEANUP(target_clear) Target target = TARGET_INIT;
    Error cause;
    int r = target_open(&target, pid, &cause);
    if (r == -EINVAL)
        return 0;
    r = r ?: load_into(agent, targets, &target, &cause);
    return r < 0 ? error_set(error, r, "cannot count Java methods in process %u: %s", pid,
                             cause.message)
                 : 0;
}

static void take_report(JavaAgent *agent, CallTarget *target, AgentReport kind, const char *text) {
    agent->started += kind == AGENT_STARTED;
    agent->restored += kind == AGENT_RESTORED;
    target->matches += kind == AGENT_CHANGED;
    if (kind == AGENT_FAILED)
        error_format(&agent->failure, 0, "%s", text);
    else if (kind == AGENT_NEAR)
        near_names_offer(&target->near, text);
    else if (kind == AGENT_RESTORED && *text)
        log_warning(
            "a method could not be put back (%s); it still calls a function that does nothing",
            text);
    if (kind != AGENT_REFUSED || (endswith(text, "it is abstract") && target->matches > 0))
        return;
    error_format(&target->obstacle, 0, "%s", text);
    log_warning("cannot count %s", text);
}

void java_agent_read(JavaAgent *agent, CallTargets *targets) {
    char line[2048];
    if (!agent->session || fseeko(agent->session, agent->read_up_to, SEEK_SET) < 0)
        return;
    while ((uint64_t)agent->read_up_to < MAX_REPORTS_SIZE &&
           fgets(line, sizeof(line), agent->session) && endswith(line, "\n")) {
        agent->read_up_to = ftello(agent->session);
        char *text;
        size_t number = strtoul(line + 1, &text, 10);
        line[strlen(line) - 1] = '\0';
        if (number < targets->count && *text == ' ')
            take_report(agent, &targets->items[number], line[0], text + 1);
    }
}

void java_agent_end(JavaAgent *agent, CallTargets *targets) {
    if (agent->path)
        (void)unlink(agent->path);
    free(TAKE_PTR(agent->path));
    if (!agent->session)
        return;
    (void)flock(fileno(agent->session), LOCK_UN);
    java_agent_read(agent, targets);
    int left = RESTORE_PATIENCE_SECONDS * 1000 / POLL_MILLISECONDS;
    for (; agent->pid && agent->restored < agent->started && !procfs_is_exiting(agent->pid) &&
           left > 0;
         left--) {
        usleep(POLL_MILLISECONDS * 1000);
        java_agent_read(agent, targets);
    }
    if (left == 0)
        log_warning("process %u has not put its methods back yet; it will once it runs",
                    agent->pid);
    (void)fclose(TAKE_PTR(agent->session));
}
