#include "agent/class_file.h"
#include "tests/fuzz/fuzz.h"

static int choose_all(void *context, const ClassMethod *method) {
    return method->obstacle ? -1 : HOOK_MAX_NUMBER - 1;
}

static int choose_none(void *context, const ClassMethod *method) {
    return -1;
}

/* What it has written, it must be able to read. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(buffer_clear) Buffer once = {0}, twice = {0};
    if (class_file_add_hooks(cursor_of(data, size), choose_all, NULL, &once) > 0 &&
        class_file_add_hooks(cursor_of(once.bytes.items, once.bytes.count), choose_none, NULL,
                             &twice) < 0)
        abort();
    return 0;
}
