#include "store/listing.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"

StoreFileName store_file_name(uint64_t number) {
    StoreFileName name;
    (void)snprintf(name.text, sizeof(name.text), "%013" PRIu64 ".rprof", number);
    return name;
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
