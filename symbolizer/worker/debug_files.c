#include "symbolizer/worker/debug_files.h"

#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"

/* An index is shared by all who run the file. So a third user must not supply its names, and a
 * link must not lead a parser to a file that its owner could not read. */
static bool is_trustworthy(const struct stat *status, uid_t owner) {
    return status->st_uid == owner || (status->st_uid == 0 && (status->st_mode & S_IROTH));
}

/* `search` is NULL for a path that the operator chose. */
static void try_path(DebugFiles *files, const DebugSearch *search, const char *path) {
    CLEANUP(closep)
    int path_fd = search && search->root_fd >= 0 ? file_open_in_root(search->root_fd, path, O_PATH)
                                                 : open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (path_fd < 0 || files->count == ELEMENTSOF(files->fds) || fstat(path_fd, &status) < 0 ||
        (search && !is_trustworthy(&status, search->owner)))
        return;
    int fd = file_reopen_regular(path_fd);
    if (fd < 0)
        return;
    files->fds[files->count++] = fd;
    uint64_t stamp[] = {status.st_ino, status.st_size, timespec_nsec(status.st_ctim)};
    files->fingerprint = XXH3_64bits_withSeed(stamp, sizeof(stamp), files->fingerprint);
}

static void try_build_id(DebugFiles *files, const DebugSearch *search, const char *debug_folder,
                         const char *build_id) {
    char path[PATH_MAX];
    if (build_id_debug_path(build_id, debug_folder, path, sizeof(path)) == 0)
        try_path(files, search, path);
}

static void try_link(DebugFiles *files, const DebugSearch *search, const char *above,
                     const char *below, const char *link) {
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof(path), "%s%s/%s", above, below, link) < sizeof(path))
        try_path(files, search, path);
}

void debug_files_find(DebugFiles *files, const DebugSearch *search, DebugClues clues) {
    clues.build_id[sizeof(clues.build_id) - 1] = clues.link[sizeof(clues.link) - 1] = 0;
    const char *const *configured = search->debug_folders;

    for (size_t i = 0; configured && configured[i]; i++)
        try_build_id(files, NULL, configured[i], clues.build_id);
    try_build_id(files, NULL, SYSTEM_DEBUG_FOLDER, clues.build_id);
    if (files->count == 0 && search->root_fd >= 0)
        try_build_id(files, search, SYSTEM_DEBUG_FOLDER, clues.build_id);

    if (isempty(clues.link) || strchr(clues.link, '/'))
        return;
    for (size_t i = 0; configured && configured[i]; i++)
        try_link(files, NULL, configured[i], "", clues.link);
    if (isempty(search->folder))
        return;
    try_link(files, search, search->folder, "", clues.link);
    try_link(files, search, search->folder, "/.debug", clues.link);
    try_link(files, search, SYSTEM_DEBUG_FOLDER, search->folder, clues.link);
}

void debug_files_clear(DebugFiles *files) {
    for (size_t i = 0; i < files->count; i++)
        close(files->fds[i]);
    *files = (DebugFiles){0};
}
