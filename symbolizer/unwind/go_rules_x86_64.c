#include "symbolizer/unwind/go_rules.h"

#include "symbolizer/unwind/go_roles.h"
#include "symbolizer/unwind/row_x86_64.h"

#define WORD 8
/* A function with a frame keeps its caller's rbp right below the return address. */
#define RBP_SLOT 2

static struct unwind_row row_of(int32_t depth) {
    if (depth < 0 || !row_offset_fits((int64_t)depth + WORD))
        return row_of_kind(UNWIND_UNSUPPORTED);
    struct unwind_row row = row_of_depth(depth / WORD + 1);
    row.rbp_slot = depth > 0 ? RBP_SLOT : UNWIND_SLOT_UNCHANGED;
    return row;
}

/* How many bytes into the function rbp points at its frame; 0 if it never does. */
static size_t frame_pointer_ready(const ElfFile *file, const GoFunction *function) {
    static const char *const setters[] = {
        "\x55\x48\x89\xe5", /* push %rbp; mov %rsp, %rbp */
        "\x48\x8d\x6c\x24", /* lea N(%rsp), %rbp, before Go 1.21 */
    };
    Cursor code = elf_file_at(file, function->start);
    size_t size = MIN(code.size, MIN(function->end - function->start, (uint64_t)48));
    for (size_t i = 0; i < ELEMENTSOF(setters) && code.data; i++) {
        const uint8_t *found = memmem(code.data, size, setters[i], 4);
        if (found)
            return found - code.data + 4;
    }
    return 0;
}

int go_rules_find_goroutine(const ElfFile *file, const GoTable *table) {
    for (size_t i = 0; i < table->count; i++) {
        GoFunction function;
        if (!go_table_function(table, i, &function) || !streq(function.name, "runtime.systemstack"))
            continue;
        /* It checks that its caller is that goroutine. Only since Go 1.17 is the `g` in r14. */
        static const char compares[] = "\x48\x3b\x83"; /* cmp N(%rbx), %rax */
        Cursor code = elf_file_at(file, function.start);
        size_t size = MIN(code.size, function.end - function.start);
        const uint8_t *found =
            code.data ? memmem(code.data, size, compares, strlen(compares)) : NULL;
        if (!found || !function.switches_stack)
            return 0;
        cursor_seek(&code, found - code.data + strlen(compares));
        return cursor_u16(&code) / WORD;
    }
    return 0;
}

void go_rules_add(const ElfFile *file, const GoFunction *function, int goroutine_at, Rules *rules) {
    GoRole role = go_role_of(function);
    if (role == GO_GROWTH) {
        struct unwind_row row = {.kind = goroutine_at ? UNWIND_GO_GROWTH : UNWIND_ENTRY,
                                 .offset = goroutine_at};
        rules_add(rules, RULES_GO, function->start, function->end, row);
        return;
    }
    if (role == GO_ENTRY) {
        rules_add(rules, RULES_GO, function->start, function->end, row_of_kind(UNWIND_ENTRY));
        return;
    }
    if (role == GO_SIGNAL_RETURN) {
        rules_add_signal_trampoline(rules, function->start, function->end);
        return;
    }

    struct unwind_row by_rbp = row_of(WORD);
    by_rbp.base = UNWIND_RBP;
    unsigned keeps = role == GO_PLAIN ? UNWIND_KEEPS(UNWIND_R14) : 0;
    uint64_t ready = role == GO_VISITOR ? frame_pointer_ready(file, function) : 0;
    /* Before Go 1.21 these have no frame. Their caller's serves, at the price of not showing. */
    if (role == GO_VISITOR && ready == 0 && startswith(function->name, "runtime.")) {
        rules_add(rules, RULES_GO, function->start, function->end, by_rbp);
        return;
    }
    for (GoRuns run = go_runs_of(function, function->depths);
         go_runs_next(&run) && run.start < function->end;) {
        /* The padding takes the last rule, so that it is not mistaken for code without rules. */
        GoRuns next = run;
        uint64_t end = go_runs_next(&next) ? MIN(run.end, function->end) : function->end;
        uint64_t split = ready > 0 && run.value > 0 ? MIN(function->start + ready, end) : end;
        struct unwind_row row = row_of(run.value);
        row.extra = keeps;
        rules_add(rules, RULES_GO, run.start, split, row);
        rules_add(rules, RULES_GO, MAX(split, run.start), end, by_rbp);
    }
}
