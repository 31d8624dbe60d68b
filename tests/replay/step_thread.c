/* usage: step_thread PID TID RUNS STEPS
 *
 * Stops a thread RUNS times, and each time executes STEPS instructions one by one. Prints a line
 * for each: the pc, and the stack there with semicolons between its frames.
 *
 * An emulator interrupts a program only between runs of instructions, so its samples never land
 * inside a prologue or an epilogue, where a walk is hardest. These do. */
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/replay/live_thread.h"

#define PAUSE_MICROSECONDS 20000

static int print_folded(SavedSample *sample) {
    CLEANUP(freep) char *lines = NULL;
    sample->places.count = 0;
    int r = saved_sample_text(sample, &lines);
    if (r < 0)
        return r;
    printf("%" PRIx64 " ", (uint64_t)sample->position.pc);
    /* The first line is the thread's name. */
    for (const char *at = strchr(lines, '\n') + 1; *at; at++)
        putchar(*at == '\n' && at[1] ? ';' : *at);
    return 0;
}

/* A signal that the thread meets is passed on, as a JVM lives by some. */
static int step(SavedSample *sample) {
    pid_t tid = (pid_t)sample->tid;
    for (int status, signal = 0; signal != SIGTRAP; signal = WSTOPSIG(status))
        if (ptrace(PTRACE_SINGLESTEP, tid, 0, signal) < 0 || waitpid(tid, &status, __WALL) < 0 ||
            !WIFSTOPPED(status))
            return -ESRCH;
    return live_thread_read_registers(sample);
}

static int run(SavedSample *sample, unsigned long steps) {
    int r = live_thread_stop(sample);
    for (; r >= 0 && steps > 0; steps--)
        if ((r = print_folded(sample)) >= 0)
            r = step(sample);
    return r >= 0 && ptrace(PTRACE_DETACH, (pid_t)sample->tid, 0, 0) < 0 ? negative_errno() : r;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return EXIT_FAILURE;
    static SavedSample sample;
    static Instance *instance;
    int r = live_thread_open(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10), &sample);
    sample.lasting_instance = &instance;
    for (unsigned long runs = strtoul(argv[3], NULL, 10); r >= 0 && runs > 0; runs--) {
        r = run(&sample, strtoul(argv[4], NULL, 10));
        usleep(PAUSE_MICROSECONDS);
    }
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
