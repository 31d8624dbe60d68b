#include "runtimes/php/inspect.h"

#include <fnmatch.h>
#include <stdio.h>

#include "arch/instruction.h"
#include "runtimes/loop_parts.h"
#include "runtimes/php/loop_frame.h"
#include "runtimes/php/versions.h"

#define LOOP "execute_ex"

static const char *const launchers[PHP_LAUNCHER_COUNT] = {"zend_execute", "zend_call_function",
                                                          "zend_generator_resume"};

static const struct {
    const char *pattern;
    FrameRole role;
} roles[] = {
    {LOOP, ROLE_LOOP},
    /* A fiber's first function returns into it. */
    {"make_fcontext", ROLE_COROUTINES},
    {"zend_fiber_trampoline", ROLE_DISPATCH},
    {"zend_fiber_execute", ROLE_DISPATCH},
    /* Instructions, and the native side of built-ins, which have a PHP frame. */
    {"ZEND_*_HANDLER", ROLE_DISPATCH},
    {"zend_*_helper_SPEC*", ROLE_DISPATCH},
    {"zi[fm]_*", ROLE_DISPATCH},
    {"zend_call_known_*", ROLE_DISPATCH},
    {"zend_call_method", ROLE_DISPATCH},
    {"_call_user_function_*", ROLE_DISPATCH},
    /* A function that C has called frees its variables after its frame is unlinked. */
    {"rc_dtor_func", ROLE_CLEANUP},
    {"zend_array_destroy", ROLE_CLEANUP},
    {"zend_objects_store_del", ROLE_CLEANUP},
    {"zend_generator_close", ROLE_CLEANUP},
    {"zend_clean_and_cache_symbol_table", ROLE_CLEANUP},
    {"gc_possible_root", ROLE_CLEANUP},
    {"_efree*", ROLE_CLEANUP},
};

static FrameRole role_by_name(const char *symbol) {
    if (!symbol)
        return ROLE_MACHINERY;
    /* A compiler's copies and parts of a function have a suffix after a dot. */
    char name[128];
    (void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "."), symbol);
    for (size_t i = 0; i < ELEMENTSOF(launchers); i++)
        if (streq(name, launchers[i]))
            return ROLE_LAUNCH;
    for (size_t i = 0; i < ELEMENTSOF(roles); i++)
        if (fnmatch(roles[i].pattern, name, 0) == 0)
            return roles[i].role;
    return ROLE_NONE;
}

/* Moves past the next `text`, and returns whether there is one. */
static bool skip_past(Cursor *cursor, const char *text) {
    Cursor rest = *cursor;
    size_t size = cursor_left(&rest);
    const uint8_t *start = cursor_bytes(&rest, size);
    const uint8_t *found = size ? memmem(start, size, text, strlen(text)) : NULL;
    return found && cursor_bytes(cursor, found - start + strlen(text));
}

/* Reads a number of up to eight digits that `end` follows. Returns whether there is one. */
static bool read_number(Cursor *cursor, uint8_t end, uint32_t *ret) {
    uint32_t number = 0;
    for (int digits = 0; digits <= 8; digits++) {
        uint8_t byte = cursor_u8(cursor);
        if (byte == end && digits > 0) {
            *ret = number;
            return true;
        }
        if (byte < '0' || byte > '9')
            return false;
        number = number * 10 + (byte - '0');
    }
    return false;
}

/* No symbol tells the version before 8.3. But every build has the header that it sends, and the id
 * that its extensions must match, as "API20220829,NTS". */
static void find_version(Cursor constants, PhpFacts *facts) {
    for (Cursor rest = constants; !facts->major && skip_past(&rest, "X-Powered-By: PHP/");) {
        Cursor text = rest;
        uint32_t major;
        if (read_number(&text, '.', &major) && read_number(&text, '.', &facts->minor))
            facts->major = major;
    }
    for (Cursor rest = constants; !facts->api && skip_past(&rest, "API");) {
        Cursor text = rest;
        (void)read_number(&text, ',', &facts->api);
    }
}

static void find_loop_frame(const InspectedFile *file, uint64_t loop, struct php_loop_frame *ret) {
    if (!php_measure_loop_frame(elf_file_at(file->elf, loop), loop, ret))
        return;
    for (size_t i = 0; i < ELEMENTSOF(launchers); i++) {
        const Function *found = inspected_function_at(file, inspected_symbol(file, launchers[i]));
        if (found)
            ret->launchers[i] =
                (struct php_launcher){(__s32)(found->start - ret->body), found->size};
    }
}

bool php_inspect(const InspectedFile *file, Buffer *facts) {
    if (file->elf->machine != ARCH_ELF_MACHINE || file->elf->word_size != sizeof(uint64_t))
        return false;
    uint64_t loop = inspected_symbol(file, LOOP);
    if (!loop || !inspected_symbol(file, "zend_execute_ex"))
        return false;
    PhpFacts found = {.globals = inspected_symbol(file, "executor_globals"),
                      .is_thread_safe = inspected_symbol(file, "executor_globals_id") != 0};
    find_version(elf_section_bytes(file->elf, elf_file_section(file->elf, ".rodata")), &found);
    find_loop_frame(file, loop, &found.loop);
    buffer_append(facts, &found, sizeof(found));

    struct php_layout layout;
    if (php_lay_out(cursor_of(&found, sizeof(found)), 0, &layout, NULL) >= 0) {
        ARRAY_FOREACH(function, &file->functions->list)
            function->role = role_by_name(function->name);
        loop_mark_cold_parts(file, loop);
    }
    return true;
}
