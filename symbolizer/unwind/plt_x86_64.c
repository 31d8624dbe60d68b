#include "symbolizer/unwind/plt.h"

#include "arch/x86_64/instruction.h"
#include "symbolizer/unwind/plt_targets.h"
#include "symbolizer/unwind/row_x86_64.h"

#define PLT_ENTRY_SIZE 16
#define PLT_SHORT_ENTRY_SIZE 8

/* The address of the pointer that an entry jumps through, or 0. */
static uint64_t slot_of_entry(Cursor entry, uint64_t address) {
    code_skip(&entry, ENDBR64);
    Instruction jump = instruction_decode(entry);
    if (jump.opcode != 0xff || jump.base != MACHINE_RIP || (jump.reg & 7) != 4)
        return 0;
    return address + entry.offset + jump.size + jump.offset;
}

/* Lazy binding: an entry pushes its number and jumps to the first, which pushes once more. */
static void add_plt_rules(const ElfSection *section, Cursor code, Rules *rules) {
    uint64_t start = section->address, end = start + code.size;
    if (!code_skip(&code, "\xff\x35")) {
        rules_add(rules, RULES_PLT, start, end, row_of_depth(1));
        return;
    }
    cursor_seek(&code, PLT_ENTRY_SIZE);
    struct unwind_row entries = row_of_kind(UNWIND_PLT);
    entries.extra = code_skip(&code, ENDBR64) ? 9 : 11;
    rules_add(rules, RULES_PLT, start, start + 6, row_of_depth(2));
    rules_add(rules, RULES_PLT, start + 6, start + PLT_ENTRY_SIZE, row_of_depth(3));
    rules_add(rules, RULES_PLT, start + PLT_ENTRY_SIZE, end, entries);
}

static void name_plt_entries(const ElfSection *section, Cursor code, const Table *targets,
                             Functions *found) {
    Cursor second_half = code;
    cursor_seek(&second_half, PLT_SHORT_ENTRY_SIZE);
    bool is_short = code.size == PLT_SHORT_ENTRY_SIZE ||
                    (slot_of_entry(code, section->address) && code_skip(&second_half, "\xff\x25"));
    size_t size = is_short ? PLT_SHORT_ENTRY_SIZE : PLT_ENTRY_SIZE;
    while (cursor_left(&code) >= size) {
        uint64_t address = section->address + code.offset;
        uint64_t slot = slot_of_entry(cursor_slice(&code, size), address);
        const char **target = table_get(targets, &slot);
        functions_add(found, address, size, target ? *target : section->name,
                      target ? FUNCTION_PLT : FUNCTION_LOCAL);
    }
}

int plt_read_all(const ElfFile *file, const Functions *functions, Rules *rules, Functions *found) {
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    CLEANUP(table_clear) Table targets = TABLE_OF(uint64_t, const char *);
    const PltRelocations types = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE};
    int r = plt_list_targets(file, functions, types, &targets);
    for (size_t i = 0; i < ELEMENTSOF(names) && r == 0; i++) {
        const ElfSection *section = elf_file_section(file, names[i]);
        if (!section)
            continue;
        add_plt_rules(section, elf_section_bytes(file, section), rules);
        name_plt_entries(section, elf_section_bytes(file, section), &targets, found);
    }
    return r;
}
