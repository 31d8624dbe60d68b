/* Rewrites a class file so that chosen methods first call the hook of session.h with a number.
 * Nothing else of the class changes, so a JVM can swap the two while they run. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define HOOK_MAX_NUMBER INT16_MAX

typedef struct ClassMethod {
    const char *name, *descriptor;
    const char *obstacle; /* NULL, or why it cannot be counted */
} ClassMethod;

/* Returns the method's number, or -1 to leave it alone, as it must if there is an obstacle. */
typedef int MethodChooser(void *context, const ClassMethod *method);

/* Returns how many methods it changed, -EBADMSG or -ENOMEM. */
int class_file_add_hooks(Cursor class, MethodChooser *choose, void *context, Buffer *out);

/* The hook's own class. It has a static int HOOK_BUSY_FIELD too. */
#define HOOK_BUSY_FIELD "busy"
void class_file_make_hook(Buffer *out);
