/* The files of a store. A folder's are called NUMBER.rprof, and a later one has a higher number. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define STORE_DEFAULT_PATH "/var/lib/retroprof"

typedef struct StoreFile {
    uint64_t number, size;
} StoreFile;

typedef ARRAY(StoreFile) StoreFiles;

/* FIRST-LAST.LEVEL.sum stands for the files with those numbers and all between: see store/sum.h. */
typedef struct SumFile {
    uint64_t first, last, size;
    unsigned level;
} SumFile;

#define SUM_MAX_LEVEL 4

typedef ARRAY(SumFile) SumFiles;

typedef struct StoreFileName {
    char text[64];
} StoreFileName;

/* Files by number. `end` is excluded, and 0 is no limit. */
typedef struct FileRange {
    uint64_t first, end;
} FileRange;

StoreFileName store_file_name(uint64_t number);
StoreFileName sum_file_name(const SumFile *sum);

/* The size of the folder's filesystem; UINT64_MAX where it has none. */
int store_filesystem_size(int folder_fd, uint64_t *ret);

/* Oldest first, and of the sums that start alike the highest first. Either may be NULL. */
int store_list_range(int folder_fd, FileRange range, StoreFiles *files, SumFiles *sums);

static inline int store_list(int folder_fd, StoreFiles *files) {
    return store_list_range(folder_fd, (FileRange){0}, files, NULL);
}

/* The file in a folder that a rewrite or an import is built in. */
#define STORE_UNFINISHED_NAME "unfinished"
#define STORE_FILE_MODE 0640

/* Creates the folder if need be, and returns its descriptor, which holds the lock. */
int store_lock_folder(const char *path, Error *error);
/* The time in milliseconds, unless the clock has gone back. */
uint64_t store_next_number(uint64_t highest);
