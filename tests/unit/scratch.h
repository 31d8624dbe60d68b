/* A temporary folder for each test, as its cmocka state, and files in it. */
#pragma once

#include <ftw.h>
#include <limits.h>

#include "base/file.h"
#include "tests/unit/unit.h"

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)

typedef struct Path {
    char text[PATH_MAX];
} Path;

static inline int scratch_make(void **state) {
    *state = strdup("/tmp/retroprof-test-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int remove_one(const char *path, const struct stat *status, int type,
                             struct FTW *place) {
    return remove(path);
}

static inline int scratch_remove(void **state) {
    int r = nftw(*state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return r;
}

static inline Path scratch_path(void **state, const char *name) {
    Path path;
    snprintf(path.text, sizeof(path.text), "%s/%s", (const char *)*state, name);
    return path;
}

/* `flag` is O_TRUNC or O_APPEND. */
static inline void write_bytes(const char *path, int flag, const void *data, size_t size) {
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | flag, 0644);
    assert_int_equal(file_write_all(fd, data, size), 0);
}

static inline void write_text(const char *path, int flag, const char *text) {
    write_bytes(path, flag, text, strlen(text));
}
