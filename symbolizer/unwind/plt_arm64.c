#include "symbolizer/unwind/plt.h"

#include "arch/arm64/instruction.h"
#include "symbolizer/unwind/plt_targets.h"
#include "symbolizer/unwind/row_arm64.h"

#define LAZY_HEADER_SIZE 32

/* The address of the pointer that the code at `offset` loads, or 0. */
static uint64_t slot_of_entry(const ElfSection *section, Cursor code, size_t offset) {
    Instruction first = instruction_at(code, offset);
    Instruction second = instruction_at(code, offset + INSTRUCTION_SIZE);
    uint64_t page = instruction_page(&first, section->address + offset);
    Access load;
    return page && instruction_accesses(&second, &load) && load.is_load ? page + load.offset : 0;
}

/* Lazy binding: every entry jumps to a header, which pushes x16 and the return address. Returns the
 * header's size. */
static size_t add_header(const ElfSection *section, Cursor code, Rules *rules, Functions *found) {
    Instruction in = instruction_at(code, 0);
    size_t pushed = instruction_is_hint(&in) ? 2 * INSTRUCTION_SIZE : INSTRUCTION_SIZE;
    in = instruction_at(code, pushed - INSTRUCTION_SIZE);
    Access push;
    if (!instruction_accesses(&in, &push) || push.base_change != -PLT_FRAME_SIZE)
        return 0;
    uint64_t start = section->address;
    rules_add(rules, RULES_CORRECTION, start + pushed, start + LAZY_HEADER_SIZE,
              row_of_frame(UNWIND_SP, PLT_FRAME_SIZE, SAVED_NOWHERE, SAVED_NOWHERE));
    functions_add(found, start, LAZY_HEADER_SIZE, section->name, FUNCTION_LOCAL);
    return LAZY_HEADER_SIZE;
}

/* Entries are 16 bytes long, or 24 where they mark a branch target or check a signature. */
static void name_entries(const ElfSection *section, Cursor code, size_t start, const Table *targets,
                         Functions *found) {
    uint64_t slot = 0;
    for (size_t at = start; at < code.size; at += INSTRUCTION_SIZE) {
        Instruction in = instruction_at(code, at);
        slot = slot ?: slot_of_entry(section, code, at);
        if (instruction_flow(&in) != FLOW_TABLE_JUMP)
            continue;
        size_t end = code_skip_padding(code, at + INSTRUCTION_SIZE);
        const char **target = table_get(targets, &slot);
        functions_add(found, section->address + start, end - start,
                      target ? *target : section->name, target ? FUNCTION_PLT : FUNCTION_LOCAL);
        start = end;
        slot = 0;
    }
}

int plt_read_all(const ElfFile *file, const Functions *functions, Rules *rules, Functions *found) {
    static const char *const names[] = {".plt", ".iplt"};
    const PltRelocations types = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE};
    CLEANUP(table_clear) Table targets = TABLE_OF(uint64_t, const char *);
    int r = plt_list_targets(file, functions, types, &targets);
    for (size_t i = 0; i < ELEMENTSOF(names) && r == 0; i++) {
        const ElfSection *section = elf_file_section(file, names[i]);
        if (!section)
            continue;
        Cursor code = elf_section_bytes(file, section);
        rules_add(rules, RULES_PLT, section->address, section->address + code.size,
                  row_of_frame(UNWIND_SP, 0, SAVED_NOWHERE, SAVED_NOWHERE));
        name_entries(section, code, add_header(section, code, rules, found), &targets, found);
    }
    return r;
}
