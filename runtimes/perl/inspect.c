#include "runtimes/perl/inspect.h"

#include "arch/instruction.h"
#include "runtimes/code_reader.h"
#include "runtimes/perl/versions.h"

#define LOOP "Perl_runops_standard"
#define MAX_OPS 512
#define MAX_BYTES_BEFORE_CALL 256
#define MAX_OPTIONS_SIZE 2048

/* The starts of the names of functions that only execute an op or pass a call on. */
static const char *const dispatchers[] = {
    "Perl_pp_",       "Perl_call_sv", "Perl_call_method", "Perl_call_pv",
    "Perl_call_argv", "S_sortcv",     "Perl_runops_wrap", NULL,
};

static unsigned byte_of(const InspectedFile *file, const char *symbol) {
    uint64_t address = inspected_symbol(file, symbol);
    Cursor bytes = elf_file_at(file->elf, address);
    return address ? cursor_u8(&bytes) : 0;
}

static bool has_build_option(const InspectedFile *file, const char *option) {
    Cursor bytes = elf_file_at(file->elf, inspected_symbol(file, "PL_bincompat_options"));
    char options[MAX_OPTIONS_SIZE + 1] = "";
    cursor_read(&bytes, options, MIN(cursor_left(&bytes), (size_t)MAX_OPTIONS_SIZE));
    return strstr(options, option);
}

static FrameRole role_by_name(const char *symbol) {
    if (!symbol)
        return ROLE_MACHINERY;
    if (startswith(symbol, LOOP) || startswith(symbol, "Perl_runops_debug"))
        return ROLE_LOOP;
    if (startswith(symbol, "S_docatch"))
        return ROLE_REENTRY;
    return startswith_any(symbol, dispatchers) ? ROLE_DISPATCH : ROLE_NONE;
}

/* From 5.38 a stripped file has no names for the ops' functions, but it has their table. */
static void mark_ops(const InspectedFile *file) {
    Cursor table = elf_file_at(file->elf, inspected_symbol(file, "PL_ppaddr"));
    for (size_t op = 0; op < MAX_OPS; op++) {
        uint64_t address = cursor_u64(&table);
        Function *function = (Function *)functions_find(file->functions, address);
        if (!function || function->start != address)
            return;
        if (!function->name)
            function->role = ROLE_DISPATCH;
    }
}

/* The address of the callee, or of the pointer to it. 0 if there is no such call near the start. */
static uint64_t first_callee(const InspectedFile *file, const Function *function) {
    CodeReader reader = code_reader_of(file, function);
    while (reader.offset < MAX_BYTES_BEFORE_CALL && code_reader_next(&reader))
        if (reader.flow == CODE_CALLS || reader.flow == CODE_CALLS_POINTER)
            return reader.target ?: reader.variable;
    return 0;
}

/* An eval within a callback goes through docatch(), which runs the rest of the callback in a
 * further loop. In a stripped file it is known by starting with setjmp(), as perl_run() does. */
static void mark_docatch(const InspectedFile *file) {
    const Function *run = functions_find(file->functions, inspected_symbol(file, "perl_run"));
    uint64_t setjmp_target = run ? first_callee(file, run) : 0;
    ARRAY_FOREACH(function, &file->functions->list)
        if (setjmp_target && function->role == ROLE_MACHINERY &&
            first_callee(file, function) == setjmp_target)
            function->role = ROLE_REENTRY;
}

bool perl_inspect(const InspectedFile *file, Buffer *facts) {
    if (file->elf->machine != ARCH_ELF_MACHINE || file->elf->word_size != sizeof(uint64_t) ||
        !inspected_symbol(file, LOOP))
        return false;
    PerlFacts found = {
        .major = byte_of(file, "PL_revision"),
        .minor = byte_of(file, "PL_version"),
        .has_wide_numbers =
            has_build_option(file, " USE_LONG_DOUBLE") || has_build_option(file, " USE_QUADMATH"),
        .thread_key = inspected_symbol(file, "PL_thr_key"),
        .main_package = inspected_symbol(file, "PL_defstash"),
        .statement = inspected_symbol(file, "PL_curcop"),
        .stack_info = inspected_symbol(file, "PL_curstackinfo"),
        .saves = inspected_symbol(file, "PL_savestack"),
    };
    buffer_append(facts, &found, sizeof(found));

    struct perl_layout layout;
    if (perl_lay_out(cursor_of(&found, sizeof(found)), 0, &layout, NULL) < 0)
        return true;
    ARRAY_FOREACH(function, &file->functions->list)
        function->role = role_by_name(function->name);
    mark_ops(file);
    mark_docatch(file);
    return true;
}
