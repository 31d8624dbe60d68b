/* The file is the profiled process's, which may append to it, rewrite it or replace it at any time.
 *
 * - All lines before `offset` have been read or counted as skipped. Reading goes on from there only
 *   if the file has the same inode, has grown, and both ends of what was read are unchanged.
 *   Otherwise it starts over.
 * - No name is better than a wrong one. A changed file that the ration does not cover loses all its
 *   names, and a file that a later program with the same pid may have written is not read.
 * - The file is checked through an O_PATH descriptor and only then opened, so a link, a FIFO or a
 *   device in its place is never opened.
 * - Frames are keyed by pointers into `symbols`, and so are dropped before those change. */
#include "runtimes/perfmap/perf_map.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/table.h"
#include "runtimes/perfmap/jit_symbols.h"

#define CHUNK_SIZE (64 * KIB)
/* Of more than this that is new, only the end is read: the rest would be dropped anyway. */
#define READ_MAX (8 * JIT_SYMBOLS_MAX_SIZE)
/* A process can have its map read anew just by touching it, so reading is rationed. */
#define READ_BYTES_PER_SEC (2 * MIB)
#define READ_BYTES_SAVED (2 * READ_MAX)
#define WITNESS_SIZE 4096
/* File times come from a coarser clock than a process's start. */
#define CLOCK_SLACK (50 * NSEC_PER_MSEC)

typedef struct NamedFrame {
    Frame frame;
    char name[];
} NamedFrame;

struct PerfMap {
    RuntimeTarget owner;
    int folder_fd;
    struct stat seen; /* the file, when it was last read */
    uint64_t offset;  /* how far it was read */
    bool in_skipped_line;
    bool is_final;
    nsec_t replaced_at;
    uint64_t witness;  /* a hash of both ends of what was read */
    nsec_t paid_until; /* by when the ration covers what was read, in CLOCK_MONOTONIC */
    JitSymbols symbols;
    Table frames; /* a symbol's name pointer -> NamedFrame * */
    size_t frames_size;
};

int perf_map_new(const RuntimeTarget *owner, PerfMap **ret) {
    PerfMap *map = malloc(sizeof(*map));
    if (!map)
        return -ENOMEM;
    *map = (PerfMap){.owner = *owner, .folder_fd = -1, .frames = TABLE_OF(char *, NamedFrame *)};
    *ret = map;
    return 0;
}

static void drop_frames(PerfMap *map) {
    for (size_t i = 0; i < map->frames.count; i++)
        free(*(NamedFrame **)table_value(&map->frames, i));
    table_clear(&map->frames);
    map->frames_size = 0;
}

void perf_map_free(PerfMap *map) {
    if (!map)
        return;
    drop_frames(map);
    jit_symbols_clear(&map->symbols);
    closep(&map->folder_fd);
    free(map);
}

int perf_map_take_folder(PerfMap *map) {
    return TAKE_FD(map->folder_fd);
}

static int open_folder(const RuntimeTarget *owner) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/root", owner->pid);
    CLEANUP(closep) int root_fd = open(path, O_PATH | O_CLOEXEC);
    /* A process that is gone already, and was in no container, most likely shared our /tmp. */
    if (root_fd < 0 && owner->pid == owner->namespace_pid)
        root_fd = open("/", O_PATH | O_CLOEXEC);
    return root_fd < 0 ? -ENOENT : file_open_in_root(root_fd, "/tmp", O_PATH | O_DIRECTORY);
}

/* Returns an O_PATH descriptor. Anyone can put anything into /tmp. */
static int find_file(const PerfMap *map, uint32_t uid, struct stat *status) {
    char name[32];
    snprintf(name, sizeof(name), "perf-%u.map", map->owner.namespace_pid);
    CLEANUP(closep) int fd = openat(map->folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) < 0)
        return negative_errno();
    bool is_own = status->st_uid == map->owner.uid || status->st_uid == uid || status->st_uid == 0;
    if (!S_ISREG(status->st_mode) || status->st_nlink > 1 || !is_own ||
        timespec_nsec(status->st_mtim) + CLOCK_SLACK < map->owner.start_time)
        return -ENOENT;
    return TAKE_FD(fd);
}

static uint64_t take_witness(int fd, uint64_t end) {
    uint8_t bytes[2 * WITNESS_SIZE];
    size_t size = MIN(end, (uint64_t)WITNESS_SIZE);
    if (pread(fd, bytes, size, 0) != (ssize_t)size ||
        pread(fd, bytes + size, size, end - size) != (ssize_t)size)
        return 0;
    return XXH3_64bits(bytes, 2 * size);
}

static bool was_appended_to(const PerfMap *map, int fd, const struct stat *status) {
    return status->st_ino == map->seen.st_ino && status->st_size > map->seen.st_size &&
           take_witness(fd, map->offset) == map->witness;
}

static void skip_line(PerfMap *map, uint64_t known_length) {
    map->symbols.skipped_lines += !map->in_skipped_line;
    map->in_skipped_line = true;
    map->offset += known_length;
}

/* A last line without its newline may be half written, and waits until the map is final. */
static int read_lines(PerfMap *map, int fd, uint64_t size) {
    CLEANUP(freep) char *chunk = malloc(CHUNK_SIZE);
    if (!chunk)
        return -ENOMEM;
    if (size - map->offset > READ_MAX)
        skip_line(map, size - map->offset - READ_MAX);

    while (map->offset < size) {
        ssize_t got = pread(fd, chunk, MIN(CHUNK_SIZE, size - map->offset), map->offset);
        if (got < 0)
            return negative_errno();
        const char *line = chunk;
        for (const char *end; (end = memchr(line, '\n', chunk + got - line)); line = end + 1) {
            int r =
                map->in_skipped_line ? 0 : jit_symbols_add_line(&map->symbols, line, end - line);
            if (r < 0)
                return r;
            map->in_skipped_line = false;
        }
        if (map->is_final && line == chunk && got < (ssize_t)CHUNK_SIZE && !map->in_skipped_line) {
            int r = jit_symbols_add_line(&map->symbols, line, got);
            if (r < 0)
                return r;
        }
        map->offset += line - chunk;
        if (line == chunk && got < (ssize_t)CHUNK_SIZE)
            break;
        if (line == chunk)
            skip_line(map, got);
    }
    return jit_symbols_settle(&map->symbols);
}

static nsec_t time_to_earn(uint64_t bytes) {
    return (nsec_t)(bytes * NSEC_PER_SEC / READ_BYTES_PER_SEC);
}

static bool take_from_ration(PerfMap *map, uint64_t bytes) {
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    nsec_t paid_until = MAX(map->paid_until, now) + time_to_earn(bytes);
    if (paid_until - now > time_to_earn(READ_BYTES_SAVED))
        return false;
    map->paid_until = paid_until;
    return true;
}

static void start_over(PerfMap *map) {
    jit_symbols_clear(&map->symbols);
    map->seen = (struct stat){0};
    map->offset = 0;
    map->in_skipped_line = false;
}

void perf_map_mark_final(PerfMap *map) {
    if (map->is_final)
        return;
    /* Has the next refresh take what lies beyond the last whole line as appended. */
    if ((uint64_t)map->seen.st_size > map->offset)
        map->seen.st_size = (off_t)map->offset;
    map->is_final = true;
    map->paid_until = 0;
}

void perf_map_mark_replaced(PerfMap *map, nsec_t time) {
    map->replaced_at = time;
}

/* The program that an exec starts has the same pid, and so writes the same file. An exec that is
 * yet to be reported shows in that the process has a program, but the memory that it had is gone.
 */
static bool may_be_successors(const PerfMap *map, const struct stat *status) {
    if (map->replaced_at)
        return timespec_nsec(status->st_mtim) + CLOCK_SLACK > map->replaced_at;
    char path[32], byte;
    snprintf(path, sizeof(path), "/proc/%u/exe", map->owner.pid);
    return !map->is_final && pread(map->owner.memory_fd, &byte, 1, 0) == 0 &&
           readlink(path, &byte, 1) > 0;
}

bool perf_map_exists(const RuntimeTarget *owner) {
    CLEANUP(closep) int folder_fd = open_folder(owner);
    struct stat status;
    CLEANUP(closep)
    int fd = find_file(&(PerfMap){.owner = *owner, .folder_fd = folder_fd}, owner->uid, &status);
    return fd >= 0;
}

int perf_map_refresh(PerfMap *map, uint32_t uid) {
    if (map->folder_fd < 0)
        map->folder_fd = open_folder(&map->owner);
    if (map->folder_fd < 0)
        return map->folder_fd;
    struct stat status = {0};
    CLEANUP(closep) int path_fd = find_file(map, uid, &status);
    if (path_fd < 0)
        return path_fd;
    if (status.st_ino == map->seen.st_ino && status.st_size == map->seen.st_size &&
        timespec_nsec(status.st_mtim) == timespec_nsec(map->seen.st_mtim))
        return 0;
    if (may_be_successors(map, &status))
        return -ESTALE;
    CLEANUP(closep) int fd = file_reopen_regular(path_fd);
    if (fd < 0)
        return fd;

    drop_frames(map);
    if (!was_appended_to(map, fd, &status))
        start_over(map);
    if (!take_from_ration(map, MIN(status.st_size - map->offset, READ_MAX))) {
        start_over(map); /* the old names may be wrong by now */
        return -EBUSY;
    }
    int r = read_lines(map, fd, status.st_size);
    map->witness = take_witness(fd, map->offset);
    map->seen = r < 0 ? (struct stat){0} : status;
    return r;
}

static NamedFrame *make_frame(PerfMap *map, const char *symbol) {
    CLEANUP(buffer_clear) Buffer spelt = {0};
    FrameKind kind = map->owner.spelling ? map->owner.spelling(&spelt, symbol) : FRAME_JIT;
    const char *name = map->owner.spelling ? buffer_text(&spelt) : symbol;
    if (!name)
        return NULL;
    size_t length = strnlen(name, FRAME_NAME_MAX);
    NamedFrame *named = calloc(1, sizeof(*named) + length + 1);
    if (!named)
        return NULL;
    memcpy(named->name, name, length);
    named->frame = (Frame){.name = named->name, .kind = kind};
    map->frames_size += sizeof(*named) + length + 1;
    return named;
}

Frame *perf_map_frame(PerfMap *map, uint64_t address) {
    const char *symbol = jit_symbols_find(&map->symbols, address);
    NamedFrame **named = symbol ? table_ensure(&map->frames, &symbol) : NULL;
    if (named && !*named)
        *named = make_frame(map, symbol);
    return named && *named ? &(*named)->frame : NULL;
}

size_t perf_map_memory(const PerfMap *map) {
    return sizeof(*map) + map->symbols.settled.capacity * sizeof(JitSymbol) +
           map->symbols.names.bytes.capacity + map->frames_size;
}

uint64_t perf_map_skipped_lines(const PerfMap *map) {
    return map->symbols.skipped_lines;
}
