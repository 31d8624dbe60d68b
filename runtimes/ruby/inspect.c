#include "runtimes/ruby/inspect.h"

#include "arch/instruction.h"
#include "runtimes/ruby/code.h"

/* How the names start of the functions that only execute bytecode or pass a call on. */
static const char *const dispatchers[] = {
    "vm_exec",      "vm_sendish",     "vm_call",           "vm_invoke_",
    "vm_yield",     "vm_push_frame",  "rb_vm_call",        "rb_vm_invoke",
    "rb_vm_send",   "rb_vm_opt_send", "rb_yield",          "rb_call0",
    "rb_funcall",   "rb_block_call",  "rb_iterate",        "rb_iseq_eval",
    "rb_proc_call", "invoke_block",   "invoke_iseq_",      "invoke_bmethod",
    "yield_under",  "call_cfunc_",    "ractor_safe_call_", "builtin_invoker",
    "jit_exec",     "mjit_exec",      "rb_ec_yield",       NULL,
};

static FrameRole role_by_name(const char *symbol) {
    if (!symbol)
        return ROLE_MACHINERY;
    /* A compiler's parts of a function have a suffix after a dot. */
    if (startswith(symbol, "rb_vm_exec."))
        return ROLE_LOOP;
    return startswith_any(symbol, dispatchers) ? ROLE_DISPATCH : ROLE_NONE;
}

static void give_roles(const InspectedFile *file, Function *loop) {
    ARRAY_FOREACH(function, &file->functions->list)
        function->role = role_by_name(function->name);
    loop->role = ROLE_LOOP;
    ruby_mark_cold_parts(file, loop);
    Function *core = ruby_find_core(file, loop);
    if (core) {
        core->role = ROLE_DISPATCH;
        ruby_mark_cold_parts(file, core);
        ruby_mark_dispatchers(file, core);
    }
}

bool ruby_inspect(const InspectedFile *file, Buffer *facts) {
    if (file->elf->machine != ARCH_ELF_MACHINE || file->elf->word_size != sizeof(uint64_t))
        return false;
    uint64_t version_at = inspected_symbol(file, "ruby_api_version");
    if (!version_at || !inspected_symbol(file, "rb_thread_current"))
        return false;

    Cursor version = elf_file_at(file->elf, version_at);
    Cursor level = elf_file_at(file->elf, inspected_symbol(file, "ruby_patchlevel"));
    Function *loop = ruby_find_loop(file);
    RubyFacts found = {.patch_level = (int32_t)cursor_u32(&level),
                       .id_table = ruby_find_id_table(file),
                       .loop = loop ? loop->start : 0};
    found.major = cursor_u32(&version);
    found.minor = cursor_u32(&version);
    ruby_find_context_way(file, &found);
    buffer_append(facts, &found, sizeof(found));

    struct ruby_layout layout;
    if (loop && ruby_lay_out(&(RuntimeFile){cursor_of(&found, sizeof(found))}, &layout, NULL) >= 0)
        give_roles(file, loop);
    return true;
}
