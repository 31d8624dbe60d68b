#include "query/open_stores.h"

#include <sys/stat.h>

#include "base/file.h"
#include "store/segment.h"

static int open_failure(Error *error, int code, const char *path) {
    const char *remedy = "";
    if (code == -EACCES)
        remedy = "; run as root or as a member of the group that owns it";
    else if (code == -ENOENT)
        remedy = "; start retroprofd, or name a store or snapshot with --store";
    return error_set(error, code, "cannot open the store %s: %m%s", path, remedy);
}

/* Descriptors by path. Queries are made in many places, and all must see the same. */
static Table substitutes = {.value_size = sizeof(int)};

int open_stores_substitute(const char *path, int fd) {
    int *substitute = table_ensure(&substitutes, path);
    if (!substitute) {
        close(fd);
        return -ENOMEM;
    }
    *substitute = fd;
    return 0;
}

bool open_stores_is_substituted(const char *path) {
    return table_find(&substitutes, path) >= 0;
}

bool store_is_snapshot(int fd, uint64_t size) {
    char magic[FORMAT_MAGIC_SIZE];
    if (size < sizeof(SegmentHeader) || pread(fd, magic, sizeof(magic), 0) != sizeof(magic))
        return false;
    if (memcmp(magic, FORMAT_MAGIC, sizeof(magic)) == 0)
        return true;
    CLEANUP(segment_clear) Segment segment;
    return segment_open(fd, size, 0, &segment) == 0 && segment.end < size;
}

static int open_store(OpenStore *store, FileRange range, Error *error) {
    struct stat status;
    const int *substitute = table_get(&substitutes, store->path);
    store->fd = substitute ? fcntl(*substitute, F_DUPFD_CLOEXEC, 0)
                           : open(store->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (store->fd < 0 || fstat(store->fd, &status) < 0)
        return open_failure(error, negative_errno(), store->path);
    store->is_folder = S_ISDIR(status.st_mode);
    if (store->is_folder) {
        int r = store_list_range(store->fd, range, &store->files, &store->sums);
        return r < 0 ? open_failure(error, r, store->path) : 0;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is neither a folder nor a regular file%s", store->path,
                         S_ISFIFO(status.st_mode) ? "; save the pipe's data as a file first" : "");
    if (status.st_size == 0)
        return error_set(error, -EINVAL,
                         "%s is not a retroprof snapshot, nor any profile: it is empty",
                         store->path);
    if (!store_is_snapshot(store->fd, status.st_size))
        return error_set(error, -EINVAL, "%s is not a retroprof snapshot, or its start is lost",
                         store->path);
    return ARRAY_PUSH(&store->files, (StoreFile){0, status.st_size});
}

void open_stores_clear(OpenStores *stores) {
    ARRAY_FOREACH(store, stores) {
        closep(&store->fd);
        array_clear(&store->files);
        array_clear(&store->sums);
    }
    array_clear(stores);
}

/* The same store given twice would count each sample twice. */
static bool is_repeated(const OpenStores *stores, const OpenStore *store) {
    struct stat status, earlier;
    for (const OpenStore *other = stores->items; other < store; other++)
        if (fstat(store->fd, &status) == 0 && fstat(other->fd, &earlier) == 0 &&
            status.st_dev == earlier.st_dev && status.st_ino == earlier.st_ino)
            return true;
    return false;
}

int open_stores(const Query *query, OpenStores *stores, Error *error) {
    for (size_t i = 0; i < query->store_count; i++) {
        int r = ARRAY_PUSH(stores, (OpenStore){.path = query->stores[i], .fd = -1})
                    ?: open_store(&stores->items[i], query->files, error);
        if (r < 0)
            return r;
        if (is_repeated(stores, &stores->items[i]))
            stores->items[i].files.count = stores->items[i].sums.count = 0;
    }
    return 0;
}

int open_store_file(const OpenStore *store, uint64_t number, Buffer *path, Error *error) {
    StoreFileName name = store_file_name(number);
    buffer_printf(path, "%s/%s", store->path, name.text);
    if (!buffer_text(path))
        return -ENOMEM;
    int fd = openat(store->fd, name.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        return fd;
    return errno == ENOENT ? -ENOENT : open_failure(error, negative_errno(), buffer_text(path));
}
