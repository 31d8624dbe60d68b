/* Random bytes never pass a checksum, so the input is flags, an index and its parts, uncompressed,
 * which get valid frames and checksums. The input is also tried as a file as it is. */
#include <sys/mman.h>

#include "base/file.h"
#include "query/functions.h"
#include "query/lives.h"
#include "query/profile.h"
#include "query/stream.h"
#include "query/timeline.h"
#include "store/batch.h"
#include "tests/fuzz/fuzz.h"

static void wrap(Cursor input, Buffer *file) {
    CLEANUP(batch_clear) Batch batch = {0};
    CLEANUP(text_pool_clear) TextPool texts = {0};
    SegmentHeader header = {.flags = cursor_u8(&input) % 4, .last = STORE_MAX_TIME};
    Cursor index = cursor_slice(&input, cursor_uleb(&input));
    (void)index_read(&index, &texts, &batch.index);
    size_t listed = batch.index.parts.count;
    for (size_t i = 0; i < listed; i++) {
        Cursor payload = cursor_slice(&input, cursor_uleb(&input));
        if (payload.data)
            buffer_append(&batch.payload.data, payload.data, payload.size);
        batch.index.parts.count = i;
        batch_add_part(&batch, batch.index.parts.items[i]);
    }
    buffer_append(file, &header, sizeof(header));
    (void)batch_finish(&batch, file);
    buffer_append(file, batch.parts.bytes.items, batch.parts.bytes.count);
    header.size = file->bytes.count;
    segment_header_finish(&header);
    memcpy(file->bytes.items, &header, sizeof(header));
}

static int ignore_sample(void *context, const Sample *sample) {
    return 0;
}

static int ignore_life(void *context, const Life *life) {
    return 0;
}

static void ask_everything(const void *data, size_t size) {
    CLEANUP(closep) int fd = memfd_create("store", MFD_CLOEXEC);
    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (file_write_all(fd, data, size) < 0 || selection_add(&selection, "event", "*", NULL) < 0)
        abort();
    Query query = {(const char *[]){path}, 1, &selection};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    CLEANUP(profile_clear) Profile profile = {0};
    CLEANUP(functions_clear) Functions functions = {0};
    CLEANUP(timeline_clear) Timeline timeline = {0};
    Key keys[] = {{KEY_UNIT}, {KEY_APP}};
    (void)query_verify(&query, &coverage, NULL);
    (void)query_profile(&query, &(ProfileOptions){keys, 2, .max_nodes = 8}, &profile, NULL);
    (void)query_functions(&query, BY_FUNCTION, &functions, NULL);
    (void)query_timeline(&query, &(TimelineOptions){.max_steps = 8}, &timeline, NULL);
    (void)query_samples(&query, ignore_sample, NULL, NULL, NULL);
    (void)query_lives(&query, SIZE_MAX, ignore_life, NULL, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(buffer_clear) Buffer file = {0};
    wrap(cursor_of(data, size), &file);
    ask_everything(file.bytes.items, file.bytes.count);
    ask_everything(data, size);
    return 0;
}
