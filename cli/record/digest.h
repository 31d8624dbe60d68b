/* The screen that `record` ends with: the hottest functions of the program's own code, and the
 * command to go on with. It goes to standard error, as standard output is the recorded command's.
 */
#pragma once

#include "base/macro.h"

typedef struct Digest {
    int fd;            /* of the finished snapshot */
    const char *event; /* to show if it has samples; else another is */
    bool by_app;       /* the recording is of more than one program */
    const char *path;  /* by which the user finds the snapshot, or NULL if it is not kept */
} Digest;

/* The recording is safe by now, so this cannot fail: it leaves out what it cannot read in time. */
void digest_print(const Digest *digest);
