#include "symbolizer/unwind/entry_points.h"

#include "arch/arm64/instruction.h"
#include "base/units.h"
#include "symbolizer/unwind/row_arm64.h"

#define ENTRY_POINT_MAX_SIZE 256
/* Of a C library, or a program that has it linked in. */
#define LIBC_SEARCH_MAX_SIZE (16 * MIB)

#define OPCODE_PASS_SP 0x910003e0  /* mov x0, sp */
#define OPCODE_PASS_X19 0xaa1303e0 /* mov x0, x19 */

/* Past the mark of a branch target, which is a nop in a build without them. */
static uint32_t first_opcode(const ElfFile *file, uint64_t address) {
    Cursor code = elf_file_at(file, address);
    Instruction in = instruction_decode(code);
    return instruction_is_hint(&in) ? instruction_at(code, in.size).opcode : in.opcode;
}

/* Older linkers gave every library an entry point: the start of its code, whatever that is. */
static void mark_entry_point(const ElfFile *file, const Functions *functions, Rules *rules) {
    uint32_t first = first_opcode(file, file->entry);
    bool is_program = file->type == ET_EXEC || elf_file_segment(file, PT_INTERP);
    if (file->entry == 0 ||
        !(is_program || first == (OPCODE_MOVE_ZERO | UNWIND_FP) || first == OPCODE_PASS_SP))
        return;

    /* The loader goes on after its calls, until it jumps to the program. */
    Cursor code = elf_file_at(file, file->entry);
    for (bool ends = false; !ends && code.offset < ENTRY_POINT_MAX_SIZE;) {
        Instruction in = instruction_decode(code);
        Flow flow = instruction_flow(&in);
        ends = flow >= FLOW_JUMP || (flow == FLOW_CALL && is_program);
        cursor_bytes(&code, in.size);
    }
    uint64_t end = file->entry + code.offset;
    const Function *known = functions_find(functions, file->entry);
    if (known && is_program)
        end = MIN(end, known->start + known->size);
    rules_add(rules, RULES_CORRECTION, file->entry, end, row_of_kind(UNWIND_ENTRY));
}

/* The address of the first place that has these instructions, or 0. */
static uint64_t find_code(const ElfFile *file, const uint32_t *opcodes, size_t size) {
    ARRAY_FOREACH(segment, &file->segments) {
        Cursor code = elf_segment_bytes(file, segment);
        if (!elf_segment_is_code(segment) || code.size == 0 || code.size > LIBC_SEARCH_MAX_SIZE)
            continue;
        const uint8_t *found = memmem(code.data, code.size, opcodes, size);
        if (found)
            return segment->address + (found - code.data);
    }
    return 0;
}

/* musl's clone() has no rules: ldp x1, x0, [sp], #16; blr x1; mov x8, #93; svc #0. */
static void mark_musl_thread_start(const ElfFile *file, Rules *rules) {
    static const uint32_t start[] = {0xa8c103e1, 0xd63f0020, 0xd2800ba8, OPCODE_SYSTEM_CALL};
    uint64_t address = find_code(file, start, sizeof(start));
    if (address)
        rules_add(rules, RULES_CORRECTION, address, address + sizeof(start),
                  row_of_kind(UNWIND_ENTRY));
}

/* At the first instruction of glibc's lazy binding, the rule leaves out what the PLT has pushed.
 * These follow it: stp x8, x9, [sp, #-208]!; stp x6, x7, [sp, #16]. */
static void mark_lazy_binding(const ElfFile *file, Rules *rules) {
    static const uint32_t saves[] = {0xa9b327e8, 0xa9011fe6};
    uint64_t address = find_code(file, saves, sizeof(saves));
    if (address)
        rules_add(rules, RULES_CORRECTION, address - INSTRUCTION_SIZE, address,
                  row_of_frame(UNWIND_SP, PLT_FRAME_SIZE, SAVED_NOWHERE, SAVED_NOWHERE));
}

/* glibc makes the first byte of __startcontext a return address, so the byte before it counts. It
 * is only: mov x0, x19; cbnz x0, setcontext; b exit. */
static void mark_start_context(const ElfFile *file, const Functions *functions, Rules *rules) {
    ARRAY_FOREACH(function, &functions->list) {
        uint64_t start = function->start, end = start + function->size;
        if (function->size > 4 * INSTRUCTION_SIZE || first_opcode(file, start) != OPCODE_PASS_X19)
            continue;
        Instruction test = instruction_decode(elf_file_at(file, end - 2 * INSTRUCTION_SIZE));
        if (instruction_flow(&test) == FLOW_BRANCH)
            rules_add(rules, RULES_CORRECTION, start - 1, end, row_of_kind(UNWIND_ENTRY));
    }
}

static bool defines(const Functions *functions, const char *name) {
    ARRAY_FOREACH(function, &functions->list)
        if (function->name && streq(function->name, name))
            return true;
    return false;
}

int entry_points_mark(const ElfFile *file, const Functions *functions, Rules *rules) {
    mark_entry_point(file, functions, rules);
    /* A dynamic linker, or a program that has its C library linked in. */
    bool stands_alone = file->entry != 0 && !elf_file_dynamic(file, DT_NEEDED);
    if (stands_alone || defines(functions, "makecontext"))
        mark_start_context(file, functions, rules);
    if (stands_alone) {
        mark_musl_thread_start(file, rules);
        mark_lazy_binding(file, rules);
    }
    return 0;
}
