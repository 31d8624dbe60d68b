#include "symbolizer/elf/go_table.h"

#include "symbolizer/elf/elf_symbols.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD 8
/* In the runtime's moduledata, which starts with the table's address. */
#define MODULE_FIRST_FUNCTION (20 * WORD)
#define MODULE_FUNCTION_DATA(table) (((table)->has_start_line ? 40 : 38) * WORD)
/* Among a function's further tables of values, and among its data. */
#define VALUES_INLINED 2
#define DATA_INLINED_CALLS 3

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
};

static Cursor part_at(Cursor whole, uint64_t offset) {
    cursor_seek(&whole, offset);
    return cursor_slice(&whole, cursor_left(&whole));
}

static GoTable parse_header(Cursor bytes) {
    Cursor in = bytes;
    uint32_t magic = cursor_u32(&in);
    uint16_t padding = cursor_u16(&in);
    uint8_t quantum = cursor_u8(&in);
    if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding != 0 ||
        (quantum != 1 && quantum != 4) || cursor_u8(&in) != WORD)
        return (GoTable){0};
    GoTable table = {.address_size = magic == MAGIC_1_16 ? 8 : 4,
                     .quantum = quantum,
                     .has_start_line = magic == MAGIC_1_20};
    table.count = cursor_u64(&in);
    cursor_u64(&in); /* the number of source files */
    if (magic != MAGIC_1_16)
        table.text_start = cursor_u64(&in);
    table.names = part_at(bytes, cursor_u64(&in));
    table.unit_files = part_at(bytes, cursor_u64(&in));
    table.file_names = part_at(bytes, cursor_u64(&in));
    table.values = part_at(bytes, cursor_u64(&in));
    table.functions = part_at(bytes, cursor_u64(&in));
    if (in.failed || table.names.failed || table.values.failed ||
        table.count >= table.functions.size / (2 * table.address_size))
        return (GoTable){0};
    return table;
}

/* Some linkers leave a position-independent program's pointers to its relocations alone. */
static uint64_t pointer_at(const ElfFile *file, uint64_t address) {
    Cursor bytes = elf_file_at(file, address);
    uint64_t pointer = cursor_u64(&bytes);
    ElfRelocation relocation;
    for (ElfRelocations all = {file}; !pointer && elf_relocations_next(&all, &relocation);)
        if (relocation.address == address)
            pointer = relocation.addend;
    return pointer;
}

/* The moduledata points at the table, and next at the table's names. */
static uint64_t find_module(const ElfFile *file, const GoTable *go) {
    uint64_t table = go->address, names = table + go->size - go->names.size;
    ElfRelocation relocation;
    for (ElfRelocations all = {file}; elf_relocations_next(&all, &relocation);)
        if (relocation.addend == table && pointer_at(file, relocation.address + WORD) == names)
            return relocation.address;

    const uint64_t start[] = {table, names};
    ARRAY_FOREACH(segment, &file->segments) {
        Cursor bytes = elf_segment_bytes(file, segment);
        if (segment->type != PT_LOAD || !(segment->flags & PF_W) || bytes.size == 0)
            continue;
        const uint8_t *found = memmem(bytes.data, bytes.size, start, sizeof(start));
        if (found)
            return segment->address + (found - bytes.data);
    }
    return 0;
}

static GoTable read_table(const ElfFile *file, Cursor bytes, uint64_t address) {
    GoTable table = parse_header(bytes);
    table.address = address;
    table.size = table.count > 0 ? bytes.size : 0;
    if (table.count == 0 || table.address_size == 8 || table.text_start != 0)
        return table;
    /* From Go 1.26 on, the header no longer says where the code starts. */
    uint64_t module = find_module(file, &table);
    Cursor first = table.functions;
    table.text_start = pointer_at(file, module + MODULE_FIRST_FUNCTION) - cursor_u32(&first);
    return module ? table : (GoTable){0};
}

GoTable go_table_find(const ElfFile *file) {
    const ElfSection *section =
        elf_file_section(file, ".gopclntab") ?: elf_file_section(file, ".data.rel.ro.gopclntab");
    if (section)
        return read_table(file, elf_section_bytes(file, section), section->address);
    if (!elf_file_section(file, ".go.buildinfo") && !elf_file_section(file, ".note.go.buildid"))
        return (GoTable){0};

    /* A C linker has merged the table into this section. */
    section = elf_file_section(file, ".data.rel.ro");
    Cursor bytes = elf_section_bytes(file, section);
    for (size_t offset = 0; offset < bytes.size; offset += WORD) {
        GoTable table = read_table(file, part_at(bytes, offset), section->address + offset);
        if (table.count > 0)
            return table;
    }
    return (GoTable){0};
}

static Cursor values_at(const GoTable *table, uint32_t offset) {
    return offset ? part_at(table->values, offset) : (Cursor){0};
}

/* `entry` stands after a function's fixed part. Before Go 1.18 its data are aligned addresses. */
static void find_inlined(const GoTable *table, Cursor entry, uint32_t value_count,
                         uint8_t data_count, GoFunction *function) {
    Cursor values = cursor_slice(&entry, value_count * 4ULL);
    cursor_bytes(&values, VALUES_INLINED * 4ULL);
    function->inlined = values_at(table, cursor_u32(&values));
    cursor_bytes(&entry,
                 -entry.offset % table->address_size + DATA_INLINED_CALLS * table->address_size);
    function->calls_at =
        data_count > DATA_INLINED_CALLS ? cursor_uint(&entry, table->address_size) : 0;
}

bool go_table_function(const GoTable *table, size_t index, GoFunction *ret) {
    size_t size = table->address_size;
    Cursor list = part_at(table->functions, index * 2 * size);
    uint64_t start = cursor_uint(&list, size);
    Cursor entry = part_at(table->functions, cursor_uint(&list, size));
    uint64_t end = cursor_uint(&list, size);

    bool is_consistent = cursor_uint(&entry, size) == start && start < end;
    GoFunction function = {.name = elf_string(table->names, cursor_u32(&entry)),
                           .start = table->text_start + start,
                           .end = table->text_start + end,
                           .quantum = table->quantum};
    cursor_bytes(&entry, 8); /* the arguments' size and the place of deferreturn */
    function.depths = values_at(table, cursor_u32(&entry));
    function.files = values_at(table, cursor_u32(&entry));
    function.lines = values_at(table, cursor_u32(&entry));
    uint32_t value_count = cursor_u32(&entry);
    function.unit = cursor_u32(&entry);
    function.start_line = table->has_start_line ? cursor_u32(&entry) : 0;
    cursor_u8(&entry); /* the function's ID */
    uint8_t flags = cursor_u16(&entry), data_count = cursor_u8(&entry);
    if (list.failed || entry.failed || !is_consistent)
        return false;
    function.is_top_frame = flags & FLAG_TOP_FRAME;
    function.switches_stack = flags & FLAG_WRITES_SP;
    find_inlined(table, entry, value_count, data_count, &function);
    *ret = function;
    return true;
}

const char *go_table_file(const GoTable *table, const GoFunction *function, int32_t file) {
    Cursor entry = part_at(table->unit_files, ((uint64_t)function->unit + (uint32_t)file) * 4);
    uint32_t offset = cursor_u32(&entry);
    return entry.failed ? "" : elf_string(table->file_names, offset);
}

uint64_t go_table_calls_origin(const GoTable *table, const ElfFile *file) {
    if (table->address_size == WORD)
        return 0;
    uint64_t module = find_module(file, table);
    return module ? pointer_at(file, module + MODULE_FUNCTION_DATA(table)) : UINT64_MAX;
}

bool go_table_inlined_call(const GoTable *table, Cursor calls, int32_t index, GoInlinedCall *ret) {
    bool is_new = table->has_start_line;
    cursor_seek(&calls, (uint32_t)index * (is_new ? 16ULL : 20ULL) + (is_new ? 4 : 12));
    uint32_t name = cursor_u32(&calls), site = cursor_u32(&calls);
    *ret = (GoInlinedCall){elf_string(table->names, name), is_new ? cursor_u32(&calls) : 0, site};
    return !calls.failed && !isempty(ret->name) && (name == 0 || ret->name[-1] == 0);
}

GoRuns go_runs_of(const GoFunction *function, Cursor values) {
    return (GoRuns){
        .steps = values, .end = function->start, .value = -1, .quantum = function->quantum};
}

bool go_runs_next(GoRuns *runs) {
    bool is_first = runs->steps.offset == 0;
    int64_t change = cursor_zigzag(&runs->steps);
    uint64_t length = cursor_uleb(&runs->steps);
    if ((change == 0 && !is_first) || length == 0 || length > UINT32_MAX || runs->steps.failed)
        return false;
    runs->value = (int32_t)((uint32_t)runs->value + (uint32_t)change);
    runs->start = runs->end;
    runs->end += length * runs->quantum;
    return true;
}
