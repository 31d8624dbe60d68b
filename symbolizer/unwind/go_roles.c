#include "symbolizer/unwind/go_roles.h"

GoRole go_role_of(const GoFunction *function) {
    static const struct {
        const char *name;
        GoRole role;
    } runtime[] = {
        {"goexit", GO_ENTRY},
        {"mstart", GO_ENTRY},
        {"rt0_go", GO_ENTRY},
        {"mcall", GO_ENTRY},
        {"morestack", GO_GROWTH},
        {"schedule", GO_SCHEDULER},
        {"clone", GO_ENTRY},
        {"gogo", GO_ENTRY},
        {"systemstack", GO_VISITOR},
        {"asmcgocall", GO_VISITOR},
        {"cgocallback", GO_VISITOR},
        {"nanotime1", GO_VISITOR},
        {"walltime1", GO_VISITOR},
        /* Go calls it a top frame, but the kernel's signal frame lies above it. */
        {"sigtramp", GO_PLAIN},
        {"sigreturn", GO_SIGNAL_RETURN},
        {"sigreturn__sigaction", GO_SIGNAL_RETURN},
    };
    const char *name = startswith(function->name, "runtime.");
    for (size_t i = 0; name && i < ELEMENTSOF(runtime); i++)
        if (streq(name, runtime[i].name))
            return runtime[i].role;
    if (function->is_top_frame || streq(function->name, "gogo"))
        return GO_ENTRY;
    return function->switches_stack ? GO_VISITOR : GO_PLAIN;
}
