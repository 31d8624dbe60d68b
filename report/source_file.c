#include "report/source_file.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/task.h"
#include "base/text.h"
#include "runtimes/origin.h"

#define MAX_ENTRIES_WALKED 200000
#define MAX_LINE_LENGTH 400
#define TAB_WIDTH 4

#define SOURCE_NAMES                                                                            \
    "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|h++|tcc|inc|inl|ipp|s|asm|m|mm|y|l|rs|go|zig|d|f|f90|"   \
    "swift|java|kt|kts|scala|groovy|clj|py|pyx|js|cjs|mjs|jsx|ts|tsx|rb|erb|rake|ru|php|phtml|" \
    "pl|pm|psgi)"

DEFINE_CLEANUP(FTS *, fts_close)

typedef struct Search {
    Task task;
    SourcePlaces places;
    Buffer wanted;
    bool needs_folder; /* a file that has only the base name is most likely another */
    SourceFile file;
    int failure;
} Search;

void source_file_clear(SourceFile *file) {
    buffer_clear(&file->path);
    buffer_clear(&file->content);
    array_clear(&file->line_starts);
}

static int index_lines(SourceFile *file) {
    const char *text = buffer_text(&file->content);
    bool is_at_start = true;
    for (size_t at = startswith(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
         at < file->content.bytes.count; at++) {
        if (is_at_start && ARRAY_PUSH(&file->line_starts, at) < 0)
            return -ENOMEM;
        is_at_start = text[at] == '\n';
    }
    return 0;
}

/* Root is not to be tricked into printing a secret, nor a server into serving one. */
static bool may_show(const Search *search, const char *path, mode_t mode) {
    return fnmatch(SOURCE_NAMES, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
           (search->places.includes_recorded_path && (geteuid() != 0 || mode & S_IROTH));
}

/* The files of /proc are regular too, but have no size, and reading one may take what it holds. */
static int read_located(Search *search, const char *path, int path_fd) {
    SourceFile *file = &search->file;
    struct stat status;
    if (fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return -ENOENT;
    if (!may_show(search, path, status.st_mode))
        return -EMEDIUMTYPE;
    CLEANUP(closep) int fd = file_reopen_regular(path_fd);
    file->changed_at = status.st_mtim.tv_sec * NSEC_PER_SEC;
    return fd < 0 ? fd : file_read_fd(fd, SOURCE_MAX_SIZE, &file->content) ?: index_lines(file);
}

static bool try_path(Search *search, const char *folder, const char *path) {
    CLEANUP(closep) int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closep) int path_fd = file_open_in_root(folder_fd, path, O_PATH);
    int r = path_fd < 0 ? -ENOENT : read_located(search, path, path_fd);
    if (r < 0) {
        search->failure = r == -ENOENT ? search->failure : r;
        source_file_clear(&search->file);
        return false;
    }
    buffer_printf(&search->file.path, "%s%s%s", folder, endswith(folder, "/") ? "" : "/", path);
    return true;
}

/* A build's folder is seldom the reader's, so leading folders are left out one by one. */
static bool try_endings(Search *search, bool of_base_name) {
    for (const char *rest = buffer_text(&search->wanted); rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        for (size_t i = 0; !strchr(rest, '/') == of_base_name && i < search->places.folder_count;
             i++)
            if (try_path(search, search->places.folders[i], rest))
                return true;
    }
    return false;
}

/* For a relative path that starts further down, as Java's do in src/main/java. */
static bool try_subfolders(Search *search, const char *folder) {
    const char *wanted = buffer_text(&search->wanted);
    char *roots[] = {(char *)folder, NULL};
    CLEANUP(fts_closep)
    FTS *walk =
        wanted[0] == '/'
            ? NULL
            : fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV,
                       NULL);
    FTSENT *entry;
    for (size_t count = 0; walk && count < MAX_ENTRIES_WALKED && (entry = fts_read(walk));
         count++) {
        if (entry->fts_level == FTS_ROOTLEVEL)
            continue;
        const char *path = entry->fts_path + strlen(folder);
        path += strspn(path, "/");
        size_t start = strlen(path) - MIN(strlen(wanted), strlen(path));
        if (entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (start > 0 && path[start - 1] == '/' && streq(path + start, wanted) &&
                 try_path(search, folder, path))
            return true;
    }
    return false;
}

static int run_search(void *argument) {
    Search *search = argument;
    const SourcePlaces *places = &search->places;
    const char *wanted = buffer_text(&search->wanted);
    bool has_folder = strchr(wanted, '/');
    if (try_endings(search, !has_folder))
        return 0;
    for (size_t i = 0; i < places->folder_count; i++)
        if (try_subfolders(search, places->folders[i]))
            return 0;
    if (has_folder && !search->needs_folder && try_endings(search, true))
        return 0;
    if (places->includes_recorded_path && wanted[0] == '/' && try_path(search, "/", wanted + 1))
        return 0;
    return search->failure;
}

/* A class file names its source without the folders, which are those of its package. */
static void append_wanted_path(const Frame *frame, Buffer *path) {
    const char *method = strrchr(frame->name, '.');
    const char *class = method ? memrchr(frame->name, '.', method - frame->name) : NULL;
    if (class && frame->kind >= FRAME_JAVA_INTERPRETED && frame->kind <= FRAME_JAVA_INLINED &&
        !strchr(frame->source_file, '/'))
        for (const char *next = frame->name; next <= class; next++)
            buffer_u8(path, *next == '.' ? '/' : *next);
    buffer_append_text(path, frame->source_file);
}

int source_file_find(const SourcePlaces *places, const Frame *frame, SourceFile *ret) {
    Search *search = calloc(1, sizeof(Search));
    if (!search)
        return -ENOMEM;
    *search = (Search){.places = *places, .failure = -ENOENT};
    Frame judged = *frame;
    search->needs_folder = frame->kind != FRAME_NATIVE && frame_origin(&judged) != ORIGIN_APP;
    append_wanted_path(frame, &search->wanted);
    int r = -ENOMEM;
    if (buffer_text(&search->wanted)) {
        task_start(&search->task, run_search, search);
        if (!task_wait_until(&search->task, clock_now(CLOCK_MONOTONIC) + SOURCE_PATIENCE))
            return -ETIMEDOUT; /* the thread keeps the search */
        r = task_wait(&search->task);
    }
    if (r >= 0)
        *ret = search->file;
    buffer_clear(&search->wanted);
    free(search);
    return r;
}

void source_file_append_line(const SourceFile *file, uint32_t number, Buffer *text) {
    const char *next =
        (const char *)file->content.bytes.items + file->line_starts.items[number - 1];
    for (size_t column = 0; *next && !strchr("\r\n", *next); next++) {
        bool starts_character = ((uint8_t)*next & 0xc0) != 0x80;
        if (column >= MAX_LINE_LENGTH && starts_character) {
            buffer_append_text(text, "...");
            break;
        }
        size_t width = *next == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;
        for (size_t i = 0; i < width; i++, column++)
            buffer_u8(text, *next == '\t' ? ' ' : *next);
    }
}
