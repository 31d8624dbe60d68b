#include "symbolizer/unwind/entry_points.h"

#include "arch/arm64/instruction.h"
#include "base/units.h"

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

/* musl's clone() has no rules: ldp x1, x0, [sp], #16; blr x1; mov x8, #93; svc #0. */
static void mark_musl_thread_start(const ElfFile *file, Rules *rules) {
    static const uint32_t start[] = {0xa8c103e1, 0xd63f0020, 0xd2800ba8, OPCODE_SYSTEM_CALL};
    ARRAY_FOREACH(segment, &file->segments) {
        Cursor code = elf_segment_bytes(file, segment);
        if (!elf_segment_is_code(segment) || code.size == 0 || code.size > LIBC_SEARCH_MAX_SIZE)
            continue;
        const uint8_t *found = memmem(code.data, code.size, start, sizeof(start));
        if (!found)
            continue;
        uint64_t address = segment->address + (found - code.data);
        rules_add(rules, RULES_CORRECTION, address, address + sizeof(start),
                  row_of_kind(UNWIND_ENTRY));
    }
}

/* glibc makes the first byte of __startcontext a return address, so the byte before it counts. Its
 * own rule says that it is an entry. */
static void mark_start_context(const ElfFile *file, Rules *rules) {
    ARRAY_FOREACH(span, &rules->layers[RULES_EH_FRAME]) {
        uint64_t start = rules->start + span->start;
        if (span->row.kind == UNWIND_ENTRY && first_opcode(file, start) == OPCODE_PASS_X19)
            rules_add(rules, RULES_CORRECTION, start - INSTRUCTION_SIZE - 1, start,
                      row_of_kind(UNWIND_ENTRY));
    }
}

int entry_points_mark(const ElfFile *file, const Functions *functions, Rules *rules) {
    mark_entry_point(file, functions, rules);
    mark_start_context(file, rules);
    if (file->entry != 0 && !elf_file_dynamic(file, DT_NEEDED))
        mark_musl_thread_start(file, rules);
    return 0;
}
