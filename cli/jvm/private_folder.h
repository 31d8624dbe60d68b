/* A folder in a JVM's own view of the filesystem that only its user can enter. Everything in it is
 * touched as that user, so a link that the user plants leads nowhere that they could not go. */
#pragma once

#include <limits.h>

#include "cli/jvm/target.h"

/* A zeroed one is closed. */
typedef struct PrivateFolder {
    const Target *target;
    int parent_fd, fd;
    char path[PATH_MAX]; /* as the JVM says it */
} PrivateFolder;

/* One of that name that the user has left there will do. */
int private_folder_make(PrivateFolder *folder, const Target *target, const char *parent,
                        const char *name, Error *error);
/* Returns the descriptor of a regular file. With O_CREAT it is a new one. */
int private_folder_open_file(const PrivateFolder *folder, const char *name, int flags);
/* With all in it. Fits CLEANUP. */
void private_folder_remove(PrivateFolder *folder);
