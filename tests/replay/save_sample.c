/* usage: save_sample PID TID FILE
 *
 * Stops a thread for a moment, prints its stack as replay_sample will, and saves the sample. */
#include "base/file.h"
#include "base/table.h"
#include "tests/replay/live_thread.h"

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

int main(int argc, char **argv) {
    if (argc != 4)
        return EXIT_FAILURE;
    memory = TABLE_OF(uint64_t, uint8_t);
    SavedSample sample;
    if (live_thread_open(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10), &sample) < 0 ||
        live_thread_stop(&sample) < 0 || saved_sample_print(&sample, stdout) < 0)
        return EXIT_FAILURE;
    CLEANUP(buffer_clear) Buffer saved = {0};
    saved_sample_write(&sample, &saved);
    write_memory(&saved);
    CLEANUP(fclosep) FILE *file = fopen(argv[3], "we");
    return file && buffer_write(&saved, file) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
