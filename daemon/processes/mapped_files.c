#include "daemon/processes/mapped_files.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/log.h"

#define SHARED_FOR NSEC_PER_SEC
#define RETRY_AFTER NSEC_PER_SEC
/* Files that wait for room in the indexer. Each holds two descriptors. */
#define MAX_BACKLOG 1024
#define MAX_OPENED_INODES 1024
#define VDSO_PATH "[vdso]"

typedef struct FileKey {
    uint64_t device, inode;
} FileKey;

typedef struct InodeKey {
    uint64_t device, inode, generation;
} InodeKey;

struct MappedFiles {
    Binaries *binaries;
    JobPool *jobs;
    Table newest;                    /* FileKey -> MappedFile *, without a reference */
    Table opened;                    /* InodeKey -> the FileStamp that it last had */
    ARRAY(struct OpenJob *) backlog; /* oldest first */
    int vdso_fd;                     /* or why there is none */
};

typedef struct OpenJob {
    Job job;
    MappedFile *file;
    FileRoute route;
    FileStamp expected; /* zero unless the file is familiar */
    int file_fd,
        root_fd; /* O_PATH, which never waits for a filesystem's server, not even to close */
    FileStamp stamp;
} OpenJob;

/* The vDSO has no file, but every 64-bit process has the same as ours. */
static int copy_vdso(void) {
    CLEANUP(procfs_mappings_clear) ProcfsMappings own = {0};
    int r = procfs_read_mappings(getpid(), &own);
    if (r < 0)
        return r;
    ARRAY_FOREACH(mapping, &own) {
        if (mapping->start != getauxval(AT_SYSINFO_EHDR))
            continue;
        CLEANUP(closep) int fd = memfd_create("vdso", MFD_CLOEXEC);
        if (fd < 0)
            return negative_errno();
        r = file_write_all(fd, (const void *)mapping->start, mapping->end - mapping->start);
        return r < 0 ? r : TAKE_FD(fd);
    }
    return -ENOENT;
}

int mapped_files_new(Binaries *binaries, JobPool *jobs, MappedFiles **ret) {
    MappedFiles *files = malloc(sizeof(*files));
    if (!files)
        return -ENOMEM;
    *files = (MappedFiles){binaries, jobs, TABLE_OF(FileKey, MappedFile *),
                           TABLE_OF(InodeKey, FileStamp), .vdso_fd = copy_vdso()};
    *ret = files;
    return 0;
}

static void open_job_free(OpenJob *job) {
    closep(&job->file_fd);
    closep(&job->root_fd);
    mapped_file_unref(job->file);
    free(job);
}

void mapped_files_free(MappedFiles *files) {
    if (!files)
        return;
    ARRAY_FOREACH(job, &files->backlog)
        open_job_free(*job);
    array_clear(&files->backlog);
    table_clear(&files->newest);
    table_clear(&files->opened);
    closep(&files->vdso_fd);
    free(files);
}

static bool is_anonymous(const KernelMapping *mapping) {
    /* A 32-bit process has another vDSO than ours, and only it has one below 4 GiB. */
    if (streq(mapping->path, VDSO_PATH))
        return mapping->start <= UINT32_MAX;
    return mapping->inode == 0 || mapping->path[0] != '/' ||
           startswith(mapping->path, "/dev/zero") || startswith(mapping->path, "/anon_hugepage");
}

static bool can_share(const MappedFile *file, const KernelMapping *mapping, nsec_t now) {
    size_t length = procfs_path_length(mapping->path);
    return file->state != FILE_FAILED && now - file->changed_at < SHARED_FOR &&
           file->generation == mapping->generation && strlen(file->path) == length &&
           strncmp(file->path, mapping->path, length) == 0;
}

int mapped_files_get(MappedFiles *files, const KernelMapping *mapping, MappedFile **ret) {
    if (is_anonymous(mapping)) {
        *ret = NULL;
        return 0;
    }
    nsec_t now = clock_now(CLOCK_MONOTONIC);
    FileKey key = {mapping->device, mapping->inode};
    MappedFile **newest = table_get(&files->newest, &key);
    if (newest && can_share(*newest, mapping, now)) {
        *ret = mapped_file_ref(*newest);
        return 0;
    }

    CLEANUP(freep) MappedFile *file = malloc(sizeof(*file));
    CLEANUP(freep) char *path = strndup(mapping->path, procfs_path_length(mapping->path));
    if (!file || !path || !(newest = table_ensure(&files->newest, &key)))
        return -ENOMEM;
    const char *slash = strrchr(path, '/');
    *file = (MappedFile){
        .module = slash ? slash + 1 : path,
        .unlinked = mapping->path[strlen(path)] != 0,
        .owner = files,
        .references = 1,
        .device = mapping->device,
        .inode = mapping->inode,
        .generation = mapping->generation,
        .changed_at = now,
    };
    file->path = TAKE_PTR(path);
    *ret = *newest = TAKE_PTR(file);
    return 0;
}

MappedFile *mapped_file_ref(MappedFile *file) {
    if (file)
        file->references++;
    return file;
}

void mapped_file_stop_sharing(const MappedFile *file) {
    FileKey key = {file->device, file->inode};
    MappedFile **newest = table_get(&file->owner->newest, &key);
    if (newest && *newest == file)
        table_remove(&file->owner->newest, &key);
}

void mapped_file_unref(MappedFile *file) {
    if (!file || --file->references > 0)
        return;
    mapped_file_stop_sharing(file);
    binaries_release(file->owner->binaries, file->binary);
    free(file->path);
    free(file);
}

/* The process may have mapped something else there since. On overlayfs and btrfs the inode number
 * of a mapping is not always stat's, so the name counts too. */
static bool has_same_name(int fd, const MappedFile *file) {
    char path[PATH_MAX];
    if (file_path_of_fd(fd, path, sizeof(path)) < 0)
        return false;
    path[procfs_path_length(path)] = 0;
    return endswith(path, file->path);
}

/* Takes `fd` if it is the file sought, and closes it otherwise. */
static bool accept_file(OpenJob *job, int fd, bool by_mapping) {
    struct statx status;
    bool right =
        fd >= 0 &&
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) == 0 &&
        S_ISREG(status.stx_mode) &&
        (status.stx_ino == job->file->inode || (by_mapping && has_same_name(fd, job->file)));
    if (!right) {
        closep(&fd);
        return false;
    }
    job->file_fd = fd;
    job->stamp = (FileStamp){
        .device = makedev(status.stx_dev_major, status.stx_dev_minor),
        .inode = status.stx_ino,
        .size = status.stx_size,
        .modified =
            (int64_t)((uint64_t)status.stx_mtime.tv_sec * NSEC_PER_SEC + status.stx_mtime.tv_nsec),
        .changed =
            (int64_t)((uint64_t)status.stx_ctime.tv_sec * NSEC_PER_SEC + status.stx_ctime.tv_nsec),
    };
    return true;
}

static bool open_by_range(OpenJob *job, uint64_t start, uint64_t end) {
    return accept_file(job, procfs_locate_mapping(job->route.tid, start, end), true);
}

/* The kernel has split or merged the mapping since it told of it. */
static bool open_by_current_range(OpenJob *job) {
    CLEANUP(procfs_mappings_clear) ProcfsMappings current = {0};
    (void)procfs_read_mappings(job->route.tid, &current);
    ARRAY_FOREACH(mapping, &current)
        if (mapping->inode == job->file->inode && mapping->device == job->file->device)
            return open_by_range(job, mapping->start, mapping->end);
    return false;
}

static bool open_by_path(OpenJob *job, int root_fd) {
    return root_fd >= 0 && !job->file->unlinked &&
           accept_file(job, file_open_in_root(root_fd, job->file->path, O_PATH), false);
}

static bool is_as_expected(const OpenJob *job) {
    return memcmp(&job->stamp, &job->expected, sizeof(job->stamp)) == 0;
}

/* For a process that is gone. Another's root may hold the very same file. */
static bool open_in_root_of(OpenJob *job, uint32_t pid) {
    CLEANUP(closep) int root_fd = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
    if (open_by_path(job, root_fd) && job->stamp.device != job->file->device &&
        !is_as_expected(job))
        closep(&job->file_fd);
    return job->file_fd >= 0;
}

static void run_open(Job *base) {
    OpenJob *job = (OpenJob *)base;
    bool found = open_by_range(job, job->route.start, job->route.end) || open_by_current_range(job);
    /* Only indexing needs the root, for debug files. */
    if (found && is_as_expected(job))
        return;
    job->root_fd = procfs_open(job->route.tid, "root", O_PATH | O_DIRECTORY);
    if (!found && !open_by_path(job, job->root_fd) && !open_in_root_of(job, job->route.parent_pid))
        open_in_root_of(job, getpid());
}

static InodeKey inode_key(const MappedFile *file) {
    return (InodeKey){file->device, file->inode, file->generation};
}

static void remember_stamp(const MappedFile *file, const FileStamp *stamp) {
    Table *opened = &file->owner->opened;
    if (opened->count == MAX_OPENED_INODES)
        table_clear(opened);
    InodeKey key = inode_key(file);
    FileStamp *last = table_ensure(opened, &key);
    if (last)
        *last = *stamp;
}

static const FileStamp *familiar_stamp(const MappedFile *file) {
    InodeKey key = inode_key(file);
    const FileStamp *stamp = table_get(&file->owner->opened, &key);
    return stamp && binaries_have(file->owner->binaries, stamp) ? stamp : NULL;
}

bool mapped_file_is_familiar(const MappedFile *file) {
    return familiar_stamp(file);
}

/* This never waits, so it needs no job. */
static bool is_unchanged_in_own_root(OpenJob *job) {
    /* On btrfs, the mappings of all subvolumes have one device, and inode numbers repeat. */
    if (job->expected.device != job->file->device)
        return false;
    if (accept_file(job, file_locate_cached(job->file->path), false) && !is_as_expected(job))
        closep(&job->file_fd);
    return job->file_fd >= 0;
}

static void settle(MappedFile *file, int result) {
    if (file->binary && result < 0) /* opening it for a retry failed */
        return;
    file->state = result < 0 ? FILE_FAILED : FILE_OPENED;
    if (result < 0) {
        file->changed_at = clock_now(CLOCK_MONOTONIC);
        log_debug_errno(result, "cannot open %s: %m", file->path);
    }
}

/* -EAGAIN while the indexer is full. */
static int request_index(MappedFile *file, int file_fd, int root_fd, FileStamp stamp) {
    IndexRequest request = {
        .file_fd = file_fd, .root_fd = root_fd, .path = file->path, .stamp = stamp};
    if (!file->binary)
        return binaries_acquire(file->owner->binaries, request, file->module, &file->binary);
    binaries_retry(file->owner->binaries, request);
    return 0;
}

static int acquire_binary(const OpenJob *job) {
    if (job->file_fd < 0)
        return -ENOENT;
    remember_stamp(job->file, &job->stamp);
    return request_index(job->file, job->file_fd, MAX(job->root_fd, -1), job->stamp);
}

static void finish_open(Job *base) {
    OpenJob *job = (OpenJob *)base;
    MappedFiles *files = job->file->owner;
    int r = acquire_binary(job);
    if (r == -EAGAIN && files->backlog.count < MAX_BACKLOG && ARRAY_PUSH(&files->backlog, job) == 0)
        return;
    settle(job->file, r);
    open_job_free(job);
}

void mapped_files_advance(MappedFiles *files) {
    size_t kept = 0;
    ARRAY_FOREACH(job, &files->backlog) {
        int r = kept > 0 ? -EAGAIN : acquire_binary(*job);
        if (r == -EAGAIN) {
            files->backlog.items[kept++] = *job;
        } else {
            settle((*job)->file, r);
            open_job_free(*job);
        }
    }
    files->backlog.count = kept;
}

bool mapped_file_needs_opening(const MappedFile *file) {
    if (file->binary)
        return binary_retry_is_due(file->binary);
    return file->state == FILE_UNOPENED ||
           (file->state == FILE_FAILED &&
            clock_now(CLOCK_MONOTONIC) - file->changed_at > RETRY_AFTER);
}

void mapped_file_open(MappedFile *file, FileRoute route) {
    file->is_deferred = false;
    if (file->binary)
        binary_claim_retry(file->binary);
    if (streq(file->path, VDSO_PATH)) {
        int fd = file->owner->vdso_fd;
        settle(file, fd < 0 ? fd : request_index(file, fd, -1, (FileStamp){0}));
        return;
    }
    OpenJob *job = job_pool_is_full(file->owner->jobs) ? NULL : malloc(sizeof(*job));
    if (!job) {
        settle(file, -ENOMEM);
        return;
    }
    const FileStamp *expected = familiar_stamp(file);
    *job = (OpenJob){{run_open, finish_open},
                     mapped_file_ref(file),
                     route,
                     expected ? *expected : (FileStamp){0},
                     -1,
                     -1};
    if (!file->binary)
        file->state = FILE_OPENING;
    if (expected && is_unchanged_in_own_root(job))
        finish_open(&job->job);
    else
        job_pool_submit(file->owner->jobs, &job->job);
}

static const Binary *settled_binary(const MappedFile *file) {
    return file->state == FILE_OPENED && file->binary->settled ? file->binary : NULL;
}

bool mapped_file_is_settled(const MappedFile *file) {
    return file->state == FILE_FAILED || settled_binary(file);
}

const Index *mapped_file_index(const MappedFile *file) {
    const Binary *binary = settled_binary(file);
    return binary ? binary->index : NULL;
}

bool mapped_file_holds_generated_code(const MappedFile *file) {
    const Binary *binary = settled_binary(file);
    return file->unlinked && binary && !binary->index && !binary_may_recover(binary);
}
