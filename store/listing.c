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

int store_list_range(int folder_fd, FileRange range, StoreFiles *files) {
    CLEANUP(closep) int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return negative_errno();
    (void)TAKE_FD(fd);

    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t number = strtoull(entry->d_name, NULL, 10);
        struct stat status;
        if (number < range.first || number >= (range.end ?: INT64_MAX) ||
            !streq(entry->d_name, store_file_name(number).text))
            continue;
        if (fstatat(folder_fd, entry->d_name, &status, 0) < 0) {
            if (errno == ENOENT) /* retention was quicker */
                continue;
            return negative_errno();
        }
        if (S_ISREG(status.st_mode) && ARRAY_PUSH(files, (StoreFile){number, status.st_size}) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(files, compare_files);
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
