/* usage: save_sample PID TID FILE [FRAME]
 *
 * Stops a thread for a moment, prints its stack as replay_sample will, and saves the sample.
 * With FRAME it tries a number of times for a whole stack whose innermost frame that is. */
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/table.h"
#include "tests/replay/live_thread.h"

#define MAX_TRIES 100
#define PAUSE_MICROSECONDS 50000

static Table memory; /* an address -> the byte there */

/* The linker sends the product's calls of remote_read() here. So just the bytes that were asked for
 * are saved, and not the blocks around them, which may hold a library's code or the environment. */
bool saving_read(Remote *remote, uint64_t address, void *out, size_t size);
bool saving_read(Remote *remote, uint64_t address, void *out, size_t size) {
    if (!remote->failed)
        remote->failed =
            address > INT64_MAX || pread(remote->fd, out, size, (off_t)address) != (ssize_t)size;
    if (remote->failed)
        memset(out, 0, size);
    for (size_t i = 0; !remote->failed && i < size; i++) {
        uint8_t *byte = table_ensure(&memory, &(uint64_t){address + i});
        if (!byte)
            abort();
        *byte = ((const uint8_t *)out)[i];
    }
    return !remote->failed;
}

static void write_memory(Buffer *out) {
    for (size_t i = 0; i < memory.count; i++) {
        uint64_t start = *(const uint64_t *)table_key(&memory, i);
        if (table_get(&memory, &(uint64_t){start - 1}))
            continue;
        CLEANUP(buffer_clear) Buffer run = {0};
        for (const uint8_t *byte;
             (byte = table_get(&memory, &(uint64_t){start + run.bytes.count}));)
            buffer_u8(&run, *byte);
        saved_sample_write_memory(out, start, run.bytes.items, run.bytes.count);
    }
}

static bool is_whole_up_to(const char *stack, const char *frame) {
    size_t length = strlen(stack), size = strlen(frame) + 2;
    return length >= size && stack[length - size] == '\n' &&
           startswith(stack + length - size + 1, frame) && !strstr(stack, FRAME_NAME_INCOMPLETE) &&
           !strstr(stack, FRAME_NAME_UNKNOWN);
}

/* `frame` may be NULL. Fails with -EAGAIN where the stack ends elsewhere. */
static int try_sample(uint32_t pid, uint32_t tid, const char *frame, SavedSample *ret) {
    table_clear(&memory);
    memory = TABLE_OF(uint64_t, uint8_t);
    CLEANUP(freep) char *stack = NULL;
    int r = live_thread_open(pid, tid, ret);
    if (r < 0 || (r = live_thread_stop(ret)) < 0 || (r = saved_sample_text(ret, &stack)) < 0)
        return r;
    if (!frame || is_whole_up_to(stack, frame))
        return fputs(stack, stdout);
    close(ret->memory_fd);
    ptrace(PTRACE_DETACH, (pid_t)tid, 0, 0);
    usleep(PAUSE_MICROSECONDS);
    return -EAGAIN;
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 5)
        return EXIT_FAILURE;
    SavedSample sample;
    int r = -EAGAIN;
    for (int tries = 0; r == -EAGAIN && tries < MAX_TRIES; tries++)
        r = try_sample(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10), argv[4], &sample);
    if (r < 0)
        return EXIT_FAILURE;
    CLEANUP(buffer_clear) Buffer saved = {0};
    saved_sample_write(&sample, &saved);
    write_memory(&saved);
    CLEANUP(fclosep) FILE *file = fopen(argv[3], "we");
    return file && buffer_write(&saved, file) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
