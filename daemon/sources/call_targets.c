#include "daemon/sources/call_targets.h"

#include <fnmatch.h>

#include "agent/session.h"

#define MAX_TEXT 512
#define MAX_SITES_PER_FILE 256

/* The first colon that is not one of a pair, as C++ and Rust have them. */
static const char *find_separator(const char *text) {
    const char *colon = strchr(text, ':');
    return colon && colon[1] != ':' ? colon : NULL;
}

int call_targets_add(CallTargets *targets, const char *text, size_t length, Error *error) {
    if (targets->count == AGENT_MAX_PATTERNS || length > MAX_TEXT)
        return error_set(error, -EINVAL, "at most %d names of %d bytes can be counted",
                         AGENT_MAX_PATTERNS, MAX_TEXT);
    CLEANUP(freep) char *copy = strndup(text, length);
    const char *colon = copy ? find_separator(copy) : NULL;
    CLEANUP(freep) char *library = colon ? strndup(copy, colon - copy) : NULL;
    if (!copy || (colon && !library) || ARRAY_RESERVE(targets, 1) < 0)
        return error_out_of_memory(error);
    const char *function = colon ? colon + 1 : copy;
    if (isempty(function) || colon == copy || strchr(copy, '\n'))
        return error_set(error, -EINVAL,
                         "expected call:FUNCTION, call:LIBRARY:FUNCTION or call:CLASS.METHOD");
    targets->items[targets->count++] =
        (CallTarget){TAKE_PTR(copy), TAKE_PTR(library), function, .near = {function}};
    return 0;
}

void call_targets_clear(CallTargets *targets) {
    ARRAY_FOREACH(target, targets) {
        free(target->text);
        free(target->library);
    }
    array_clear(targets);
}

static bool matches(const char *glob, const char *name) {
    /* Names of C++ and Go have brackets of their own. */
    return streq(glob, name) || (strpbrk(glob, "*?") && fnmatch(glob, name, FNM_NOESCAPE) == 0);
}

/* "libc" will do for libc.so.6. */
static bool is_library(const char *library, const char *module) {
    library = basename(library);
    const char *rest = startswith(module, library);
    return matches(library, module) || (rest && strchr(".-", *rest));
}

/* The dynamic linker has copies of the string functions, which the program never calls. */
static bool is_linkers_copy(const char *module, const char *function) {
    return startswith(module, "ld-linux") &&
           (startswith(function, "mem") || startswith(function, "st"));
}

/* A glob is not meant for what it cannot count. */
static bool takes(CallTarget *target, const char *module, const IndexFunction *function) {
    bool is_named = matches(target->function, function->name);
    if (is_named && target->library && !is_library(target->library, module)) {
        error_format(&target->obstacle, 0, "it is in %s", module);
        return false;
    }
    if (is_named && !target->library && is_linkers_copy(module, function->name)) {
        error_format(&target->obstacle, 0,
                     "the C library has code that chooses among its variants");
        return false;
    }
    target->has_entry |= is_named && function->is_entry;
    target->has_piece |= is_named && !function->is_entry && !strpbrk(target->function, "*?");
    if (!is_named && target->matches == 0 && function->is_entry)
        near_names_consider(&target->near, function->name);
    target->matches += is_named && function->is_entry;
    return is_named && function->is_entry;
}

const char *call_targets_find_sites(CallTargets *targets, const char *module, const Index *index,
                                    ProbeSites *sites) {
    bool is_agent = startswith(module, AGENT_FILE_NAME);
    /* The kernel's own code has no file to probe. */
    for (size_t i = 0; index && module[0] != '[' && i < index_function_count(index); i++) {
        IndexFunction function = index_function_at(index, i);
        bool is_taken = is_agent && streq(function.name ?: "", AGENT_PROBED_FUNCTION);
        ARRAY_FOREACH(target, targets)
            is_taken |= !is_agent && function.name && takes(target, module, &function);
        if (is_taken && sites->count == MAX_SITES_PER_FILE)
            return "over 256 functions of one file match; give a narrower name";
        if (is_taken &&
            ARRAY_PUSH(sites, (ProbeSite){function.start, is_agent ? "on_java_call" : "on_call",
                                          is_agent}) < 0)
            return PROBES_OUT_OF_MEMORY;
    }
    ARRAY_FOREACH(target, targets) {
        if (target->has_piece && !target->has_entry) {
            target->is_partial = true;
            error_format(&target->obstacle, 0,
                         "%s has only a piece of it, or code that chooses among its variants",
                         module);
        }
        target->has_piece = target->has_entry = false;
    }
    return NULL;
}
