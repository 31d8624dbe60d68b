/* Runs a folder's one rewrite on its thread, and takes its outcome into the catalogue.
 * store/folder_parts.h has the rules. */
#include <malloc.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"
#include "store/folder_parts.h"
#include "store/sum_writer.h"

static int write_draft(Rewrite *rewrite, const char *name, int output) {
    if (rewrite->sum.level > 0)
        return sum_write(rewrite->folder_fd, &rewrite->inputs, output, &rewrite->options,
                         &rewrite->failed_input);
    CLEANUP(closep) int input = openat(rewrite->folder_fd, name, O_RDONLY | O_CLOEXEC);
    return input < 0 ? negative_errno() : seal_file(input, output, &rewrite->options);
}

static int rewrite_file(void *argument) {
    Rewrite *rewrite = argument;
    /* A backlog can take many minutes of CPU time, which must not have the recorder's priority. */
    if (rewrite->is_backlog && gettid() != getpid() && getpriority(PRIO_PROCESS, gettid()) < 0)
        (void)setpriority(PRIO_PROCESS, gettid(), 0);
    malloc_trim(0); /* what the journal's tables took would stay resident beside ours */
    StoreFileName name =
        rewrite->sum.level > 0 ? sum_file_name(&rewrite->sum) : store_file_name(rewrite->number);
    CLEANUP(closep)
    int output = openat(rewrite->folder_fd, STORE_UNFINISHED_NAME,
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, STORE_FILE_MODE);
    int r = output < 0 ? negative_errno() : write_draft(rewrite, name.text, output);
    malloc_trim(0); /* or the heap would keep its peak */
    if (r == 0 && (fsync(output) < 0 || renameat(rewrite->folder_fd, STORE_UNFINISHED_NAME,
                                                 rewrite->folder_fd, name.text) < 0))
        r = negative_errno();
    if (r < 0)
        (void)unlinkat(rewrite->folder_fd, STORE_UNFINISHED_NAME, 0);
    return r;
}

void folder_start_rewrite(Folder *folder) {
    Rewrite *rewrite = &folder->rewrite;
    rewrite->folder_fd = folder->fd;
    rewrite->options.stop = &rewrite->stop;
    atomic_store(&rewrite->stop, false);
    task_start(&folder->rewriting, rewrite_file, rewrite);
}

int folder_await_rewrite(Folder *folder) {
    if (!folder->rewriting.is_started)
        return 0;
    int r = task_wait(&folder->rewriting);
    folder->may_lack_sums = true;
    if (folder->rewrite.sum.level > 0) {
        folder_note_sum(folder, &folder->rewrite, r);
        return is_disk_full(r) ? 0 : r; /* which is not worth any history */
    }
    CatalogEntry *entry = catalog_find(&folder->catalog, folder->rewrite.number);
    StoreFileName name = store_file_name(folder->rewrite.number);
    if (!entry) { /* someone removed it meanwhile, and the rewrite may have brought it back */
        (void)unlinkat(folder->fd, name.text, 0);
    } else if (r == 0) {
        catalog_entry_refresh(entry, folder->fd);
        if (entry->size == 0)
            folder_delete_file(folder, entry);
    } else if (r == -ENOENT) {
        /* Someone removed the draft, which is made again, or the file, which a check will count. */
        entry->is_stuck = faccessat(folder->fd, name.text, F_OK, 0) < 0;
    } else if (!is_disk_full(r) && r != -ECANCELED && r != -ENOMEM) {
        entry->is_stuck = true;
        log_warning_errno(r, "%s/%s stays as it is, since it cannot be %s: %s", folder->path,
                          name.text, folder->rewrite.options.thin ? "thinned" : "sealed",
                          r == -EBADMSG ? "it is damaged" : strerror(-r));
    }
    return r;
}

void folder_cancel_rewrite(Folder *folder) {
    atomic_store(&folder->rewrite.stop, true);
    (void)folder_await_rewrite(folder);
}
