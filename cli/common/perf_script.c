#include "cli/common/perf_script.h"

#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"
#include "formats/foreign/readers.h"

static int start_perf(const char *path, int output, pid_t *ret) {
    posix_spawn_file_actions_t actions;
    int r = posix_spawn_file_actions_init(&actions);
    if (r != 0)
        return -r;
    char *arguments[] = {"perf", "script", "--fields=+pid", "--input", (char *)path, NULL};
    r = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
            ?: posix_spawnp(ret, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

int perf_script_run(const char *path, Sink *sink, Error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(error, negative_errno(), "cannot make a pipe: %m");
    CLEANUP(fclosep) FILE *text = fdopen(ends[0], "r");
    pid_t perf = 0;
    int r = text ? start_perf(path, ends[1], &perf) : -ENOMEM;
    close(ends[1]);
    if (r < 0)
        return error_set(error, r,
                         "only perf reads perf.data, and it cannot be started: %m; where it was "
                         "recorded, run 'perf script -F +pid -i %.200s > perf.txt', and open that",
                         path);
    Error reason;
    r = perf_script_read(text, sink, &reason);
    (void)fclose(TAKE_PTR(text)); /* which ends a perf that is still writing */
    int status = 0;
    if (waitpid(perf, &status, 0) < 0 || (r >= 0 && status != 0))
        return error_set(error, -EBADMSG, "'perf script -i %.200s' failed", path);
    return r < 0 ? error_set(error, r, "in the output of 'perf script', %s", reason.message) : 0;
}
