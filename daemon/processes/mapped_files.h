/* From the name that a mapping gives a file to the file's content, a Binary.
 *
 * A device, inode and path do not say what is in a file: it can be rewritten in place, inode
 * numbers come back, and containers repeat them. So a MappedFile is shared only while it is mapped
 * and fresh, and each one is opened anew, through a process that maps it, to learn its stamp.
 * Opening is mostly a job, since it can hang. No descriptor is kept, since that would block an
 * umount.
 *
 * Most short processes are never sampled, and map the same few files. So a file that is likely to
 * be indexed already is opened only once a sample needs it. */
#pragma once

#include "daemon/jobs.h"
#include "daemon/processes/binaries.h"
#include "daemon/processes/procfs.h"

typedef struct MappedFiles MappedFiles;

typedef enum FileState {
    FILE_UNOPENED,
    FILE_OPENING,
    FILE_OPENED, /* `binary` is set, for good */
    FILE_FAILED, /* for now: another process may yet lead to it */
} FileState;

typedef struct MappedFile {
    /* Any thread may read these. */
    Binary *binary;
    char *path;
    const char *module; /* the end of `path` */
    _Atomic FileState state;
    bool unlinked;

    bool is_deferred; /* as familiar, until a sample needs its process's files */
    unsigned references;
    MappedFiles *owner;
    uint64_t device, inode, generation;
    nsec_t changed_at; /* when it was made, or last failed */
} MappedFile;

int mapped_files_new(Binaries *binaries, JobPool *jobs, MappedFiles **ret);
void mapped_files_free(MappedFiles *files);

/* Passes the files that found the indexer full to it, as far as it has room by now. */
void mapped_files_advance(MappedFiles *files);

/* A reference to the mapping's file, or NULL for generated code. */
int mapped_files_get(MappedFiles *files, const KernelMapping *mapping, MappedFile **ret);
MappedFile *mapped_file_ref(MappedFile *file);
void mapped_file_unref(MappedFile *file);
/* For one that only waiting samples may still refer to, and so can be rewritten. */
void mapped_file_stop_sharing(const MappedFile *file);

/* Also when its binary is due to be indexed again. */
bool mapped_file_needs_opening(const MappedFile *file);
/* Whether this inode was opened before, and what it held then is still indexed. */
bool mapped_file_is_familiar(const MappedFile *file);

/* The ways to a file: a thread that has it mapped from `start` to `end`, or had, and that thread's
 * parent, which is likely to outlive it under the same root. */
typedef struct FileRoute {
    uint32_t tid, parent_pid;
    uint64_t start, end;
} FileRoute;

void mapped_file_open(MappedFile *file, FileRoute route);

/* These three are for any thread. */
/* Whether waiting would bring no more than there is. */
bool mapped_file_is_settled(const MappedFile *file);
/* NULL while there is none. */
const Index *mapped_file_index(const MappedFile *file);
/* Some JITs map their code from a memfd or a deleted file. */
bool mapped_file_holds_generated_code(const MappedFile *file);
