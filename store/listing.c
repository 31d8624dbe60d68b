#include "store/listing.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"

StoreFileName store_file_name(uint64_t number) {
    StoreFileName name;
    (void)snprintf(name.text, sizeof(name.text), "%013" PRIu64 ".rprof", number);
    return name;
}

StoreFileName sum_file_name(const SumFile *sum) {
    StoreFileName name;
    (void)snprintf(name.text, sizeof(name.text), "%013" PRIu64 "-%013" PRIu64 ".%u.sum", sum->first,
                   sum->last, sum->level);
    return name;
}

/* A segment's file gives level 0. Returns whether the name is that of either. */
static bool parse_name(const char *name, SumFile *ret) {
    char *rest;
    *ret = (SumFile){.first = strtoull(name, &rest, 10)};
    if (*rest != '-') {
        ret->last = ret->first;
        return streq(name, store_file_name(ret->first).text);
    }
    ret->last = strtoull(rest + 1, &rest, 10);
    ret->level = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
    return ret->level > 0 && ret->level <= SUM_MAX_LEVEL && streq(name, sum_file_name(ret).text);
}

int store_filesystem_size(int folder_fd, uint64_t *ret) {
    struct statvfs status;
    if (fstatvfs(folder_fd, &status) < 0)
        return negative_errno();
    *ret = status.f_blocks * status.f_frsize ?: UINT64_MAX;
    return 0;
}

static int compare_files(const void *left, const void *right) {
    const StoreFile *a = left, *b = right;
    return COMPARE(a->number, b->number);
}

static int compare_sums(const void *left, const void *right) {
    const SumFile *a = left, *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(b->level, a->level);
}

int store_list_range(int folder_fd, FileRange range, StoreFiles *files, SumFiles *sums) {
    CLEANUP(closep) int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return negative_errno();
    (void)TAKE_FD(fd);

    for (const struct dirent *entry; (entry = readdir(folder));) {
        SumFile file;
        struct stat status;
        if (!parse_name(entry->d_name, &file) || file.first < range.first ||
            file.last >= (range.end ?: INT64_MAX) || (file.level > 0 ? !sums : !files))
            continue;
        if (fstatat(folder_fd, entry->d_name, &status, 0) < 0) {
            if (errno == ENOENT) /* retention was quicker */
                continue;
            return negative_errno();
        }
        file.size = status.st_size;
        if (S_ISREG(status.st_mode) &&
            (file.level > 0 ? ARRAY_PUSH(sums, file)
                            : ARRAY_PUSH(files, (StoreFile){file.first, file.size})) < 0)
            return -ENOMEM;
    }
    if (files)
        ARRAY_SORT(files, compare_files);
    if (sums)
        ARRAY_SORT(sums, compare_sums);
    return 0;
}

int store_lock_folder(const char *path, Error *error) {
    int r = file_make_folders(path, 0750);
    if (r < 0)
        return error_set(error, r, "cannot create the store %s: %m; %schoose another with --store",
                         path, r == -EROFS ? "mount a writable folder there, or " : "");
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, negative_errno(),
                         "cannot open the store %s: %m; choose another with --store", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_set(error, negative_errno(), "cannot lock the store %s: %m", path);
        return error_set(error, -EBUSY,
                         "the store %s is locked by another writer; stop that retroprofd or "
                         "import, or choose another store with --store",
                         path);
    }

    /* Only trying tells for sure: capabilities, mounts and security modules all have a say. */
    (void)unlinkat(fd, STORE_UNFINISHED_NAME, 0);
    CLEANUP(closep)
    int probe =
        openat(fd, STORE_UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
    if (probe < 0 && errno != ENOSPC && errno != EDQUOT)
        return error_set(error, negative_errno(),
                         "cannot write to the store %s: %m; change its owner or mode, or choose "
                         "another with --store",
                         path);
    (void)unlinkat(fd, STORE_UNFINISHED_NAME, 0);
    return TAKE_FD(fd);
}

uint64_t store_next_number(uint64_t highest) {
    nsec_t now = MAX(clock_now(CLOCK_REALTIME), 0);
    return MAX(highest + 1, (uint64_t)(now / NSEC_PER_MSEC));
}
