/* A Go function with a frame keeps the return address at its stack pointer, and its caller's x29 in
 * the word below, at which its own x29 points. */
#include "symbolizer/unwind/go_rules.h"

#include "arch/arm64/instruction.h"
#include "symbolizer/unwind/go_roles.h"
#include "symbolizer/unwind/row_arm64.h"

#define WORD 8
/* The two places of go_rules_find_goroutine() share an int, with this many bits for each. */
#define PLACE_BITS 9
#define PLACE_LIMIT (1 << PLACE_BITS)

static Cursor code_of(const ElfFile *file, const GoFunction *function) {
    Cursor code = elf_file_at(file, function->start);
    return cursor_slice(&code, MIN(code.size, function->end - function->start));
}

/* How many words from its base register the function first loads or stores `number`, or 0. */
static int place_of_access(Cursor code, bool is_load, int number, int base) {
    for (size_t at = 0; at < code.size; at += INSTRUCTION_SIZE) {
        Instruction in = instruction_at(code, at);
        Access access;
        if (instruction_accesses(&in, &access) && access.is_load == is_load &&
            access.first == number && access.base == base && access.offset > 0)
            return access.offset / WORD < PLACE_LIMIT ? (int)(access.offset / WORD) : 0;
    }
    return 0;
}

int go_rules_find_goroutine(const ElfFile *file, const GoTable *table) {
    int goroutine = 0, link = 0;
    for (size_t i = 0; i < table->count && !(goroutine && link); i++) {
        GoFunction function;
        if (!go_table_function(table, i, &function))
            continue;
        /* The first checks that its caller is that goroutine. The second gets a link in x3. */
        if (streq(function.name, "runtime.systemstack"))
            goroutine = goroutine ?: place_of_access(code_of(file, &function), true, 6, 4);
        else if (streq(function.name, "runtime.morestack"))
            link = link ?: place_of_access(code_of(file, &function), false, 3, UNWIND_GOROUTINE);
    }
    return goroutine && link ? goroutine | link << PLACE_BITS : 0;
}

static struct unwind_row row_of_goroutine(enum unwind_kind kind, int places,
                                          enum unwind_kind otherwise) {
    return places ? (struct unwind_row){.kind = kind,
                                        .link_slot = places >> PLACE_BITS,
                                        .offset = places % PLACE_LIMIT}
                  : row_of_kind(otherwise);
}

static struct unwind_row row_of(unsigned base, int64_t depth) {
    if (depth == 0)
        return row_of_frame(UNWIND_SP, 0, SAVED_NOWHERE, SAVED_NOWHERE);
    return row_of_frame(base, base == UNWIND_FP ? depth + WORD : depth, depth, depth + WORD);
}

/* How a function that visits another stack can find its caller, as its instructions go by. */
typedef struct Visit {
    enum {
        BY_SP,
        BY_FP,
        BY_GOROUTINE
    } way;
    bool has_stored_goroutine, has_called;
} Visit;

static void visit_apply(Visit *visit, const Instruction *in) {
    Access access;
    Addition addition;
    if (instruction_flow(in) >= FLOW_TABLE_JUMP)
        *visit = (Visit){BY_FP};
    else if (instruction_flow(in) == FLOW_CALL && in->immediate == 0)
        visit->has_called = true;
    else if (instruction_adds(in, &addition) && addition.target == UNWIND_FP)
        visit->way = BY_FP;
    else if (!instruction_accesses(in, &access))
        return;
    else if (access.is_load && access.first == UNWIND_FP)
        visit->way = access.base == UNWIND_SP ? BY_SP : visit->has_called ? BY_FP : BY_GOROUTINE;
    else if (!access.is_load && access.base == UNWIND_SP && access.offset == 0)
        visit->has_stored_goroutine = visit->way == BY_GOROUTINE;
}

static struct unwind_row visit_row(const Visit *visit, int32_t depth, int places) {
    if (visit->way != BY_GOROUTINE || depth == 0)
        return row_of(visit->way == BY_FP ? UNWIND_FP : UNWIND_SP, depth);
    if (visit->has_called)
        return row_of_kind(UNWIND_SWITCH);
    return row_of_goroutine(visit->has_stored_goroutine ? UNWIND_GO_CALLS_C : UNWIND_GO_AWAY,
                            places, UNWIND_SWITCH);
}

static void add_visitor(Cursor code, const GoFunction *function, int places, Rules *rules) {
    Visit visit = {BY_SP};
    for (GoRuns run = go_runs_of(function, function->depths); go_runs_next(&run);)
        for (uint64_t at = run.start; at < run.end && at - function->start < code.size;
             at += INSTRUCTION_SIZE) {
            Instruction in = instruction_at(code, at - function->start);
            rules_add(rules, RULES_GO, at, at + INSTRUCTION_SIZE,
                      visit_row(&visit, run.value, places));
            visit_apply(&visit, &in);
        }
}

void go_rules_add(const ElfFile *file, const GoFunction *function, int goroutine_at, Rules *rules) {
    GoRole role = go_role_of(function);
    if (role == GO_GROWTH || role == GO_ENTRY) {
        rules_add(
            rules, RULES_GO, function->start, function->end,
            row_of_goroutine(UNWIND_GO_AWAY, role == GO_GROWTH ? goroutine_at : 0, UNWIND_ENTRY));
        return;
    }
    /* cgocallback lays out a frame like its own on the stack that it visits. */
    if (role == GO_VISITOR && !streq(function->name, "runtime.cgocallback")) {
        add_visitor(code_of(file, function), function, goroutine_at, rules);
        return;
    }
    /* Go pushes a preempted function's x30 before it makes that function call this one. */
    int64_t pushed = streq(function->name, "runtime.asyncPreempt") ? 2 * WORD : 0;
    for (GoRuns run = go_runs_of(function, function->depths);
         go_runs_next(&run) && run.start < function->end;) {
        /* The padding takes the last rule, so that it is not mistaken for code without rules. */
        GoRuns next = run;
        uint64_t end = go_runs_next(&next) ? MIN(run.end, function->end) : function->end;
        struct unwind_row row = row_of(UNWIND_SP, run.value ? run.value + pushed : 0);
        row.keeps_goroutine = role == GO_PLAIN;
        rules_add(rules, RULES_GO, run.start, end, row);
    }
}
