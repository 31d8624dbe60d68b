/* HotSpot's attach protocol: a command and its answer over a socket in the JVM's own /tmp. */
#pragma once

#include "base/buffer.h"
#include "cli/jvm/target.h"

/* Returns a socket that takes one command. A JVM that is not listening yet is asked to, with a file
 * and one signal, if that is safe. It forks, so no thread may exist yet. */
int attach_connect(const Target *target, Error *error);

typedef struct AttachCommand {
    const char *name, *arguments[3];
} AttachCommand;

/* Leaves the answer's text in `answer`. */
int attach_run(int socket_fd, AttachCommand command, Buffer *answer, Error *error);
