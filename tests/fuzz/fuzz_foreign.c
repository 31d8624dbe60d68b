/* Detection, and every reader of another profiler's files. */
#include <sys/mman.h>

#include "base/file.h"
#include "formats/foreign/foreign.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(closep) int file = memfd_create("file", MFD_CLOEXEC);
    CLEANUP(closep) int snapshot = memfd_create("snapshot", MFD_CLOEXEC);
    CLEANUP(store_writer_freep) StoreWriter *writer = NULL;
    Error error;
    if (file_write_all(file, data, size) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
        store_writer_open_snapshot(snapshot, &writer, &error) < 0)
        abort();
    CLEANUP(input_close) Input input = {0};
    CLEANUP(sink_clear) Sink sink = sink_of(writer);
    if (input_open(&input, file, &error) >= 0)
        (void)foreign_read(&input, foreign_detect(&input), &sink, &error);
    return 0;
}
