#include "cli/record/command.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "base/message.h"

enum {
    SHELL_SIGNAL_BASE = 128
};

/* The user changes after the gate: the perf events opened meanwhile need a process of ours. */
_Noreturn static void run_child(int gate, char **argv, const Invoker *invoker) {
    int r;
    if (message_receive(gate, &r, sizeof(r), NULL, 0) < 0)
        _exit(EXIT_FAILURE);
    r = invoker_become(invoker);
    if (r >= 0) {
        execvp(argv[0], argv);
        r = negative_errno();
    }
    (void)message_send(gate, &r, sizeof(r), NULL, 0);
    _exit(EXIT_FAILURE);
}

int command_fork(Command *command, char **argv, const Invoker *invoker, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, negative_errno(), "cannot start the command: %m");
    CLEANUP(closep) int ours = ends[0];
    CLEANUP(closep) int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_set(error, negative_errno(), "cannot start the command: %m");
    if (pid == 0) {
        close(ours);
        run_child(theirs, argv, invoker);
    }
    *command = (Command){pid, TAKE_FD(ours)};
    return 0;
}

int command_release(Command *command) {
    int result = 0, r = message_send(command->gate, &result, sizeof(result), NULL, 0);
    if (r < 0)
        return r;
    /* A successful exec closes the child's end. */
    return message_receive(command->gate, &result, sizeof(result), NULL, 0) < 0 ? 0 : result;
}

bool command_reap(Command *command, bool wait, int *ret_status) {
    int status;
    if (command->pid == 0 ||
        TEMP_FAILURE_RETRY(waitpid(command->pid, &status, wait ? 0 : WNOHANG)) <= 0)
        return false;
    close(command->gate);
    *command = (Command){0};
    *ret_status = WIFSIGNALED(status) ? SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

void command_clear(Command *command) {
    if (command->pid == 0)
        return;
    shutdown(command->gate, SHUT_RDWR);
    close(command->gate);
    TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
    *command = (Command){0};
}
