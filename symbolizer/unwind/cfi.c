#include "symbolizer/unwind/cfi.h"

#include "base/table.h"
#include "symbolizer/elf/elf_compression.h"
#include "symbolizer/unwind/cfi_row.h"

enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_uleb128 = 0x01,
    DW_EH_PE_udata2 = 0x02,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sleb128 = 0x09,
    DW_EH_PE_sdata2 = 0x0a,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_pcrel = 0x10,
    FORMAT_MASK = 0x0f,
    /* Go and unmerged objects have many; beyond this they are parsed anew when they recur. */
    COMMONS_MAX = 1024,
};

typedef struct Entry {
    Cursor body; /* over the whole section, up to the entry's end */
    uint64_t common_offset;
    bool is_common;
} Entry;

/* An FDE, with its instructions' place in the section. */
typedef struct Description {
    uint64_t start;
    uint32_t size, common_offset, instructions_start, instructions_end;
} Description;

typedef struct Reader {
    const CfiSection *section;
    Table commons; /* offset -> CfiCommon */
    ARRAY(Description) descriptions;
} Reader;

static void reader_clear(Reader *reader) {
    table_clear(&reader->commons);
    array_clear(&reader->descriptions);
}

static uint64_t read_number(Cursor *in, uint8_t encoding) {
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    case DW_EH_PE_uleb128:
        return cursor_uleb(in);
    case DW_EH_PE_sleb128:
        return cursor_sleb(in);
    case DW_EH_PE_udata2:
        return cursor_u16(in);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(in);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

/* `address` is where the cursor's first byte is loaded. */
static uint64_t read_pointer(Cursor *in, uint8_t encoding, uint64_t address) {
    uint64_t place = address + in->offset, value = read_number(in, encoding);
    if ((encoding & ~FORMAT_MASK) == DW_EH_PE_pcrel)
        return place + value;
    if (encoding & ~FORMAT_MASK)
        cursor_fail(in);
    return value;
}

CfiSection cfi_find_eh_frame(const ElfFile *file) {
    CfiSection found = {.layer = RULES_EH_FRAME};
    const ElfSection *section = elf_file_section(file, ".eh_frame");
    const ElfSegment *header = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (section) {
        found.address = section->address;
        found.bytes = elf_section_bytes(file, section);
    } else if (header) {
        Cursor in = elf_segment_bytes(file, header);
        uint8_t encoding = cursor_u32(&in) >> 8;
        found.address = read_pointer(&in, encoding, header->address);
        found.bytes = in.failed ? (Cursor){0} : elf_file_at(file, found.address);
    }
    return found;
}

CfiSection cfi_find_debug_frame(const ElfFile *file, Buffer *storage) {
    const ElfSection *section =
        elf_file_section(file, ".debug_frame") ?: elf_file_section(file, ".zdebug_frame");
    return (CfiSection){.bytes = elf_section_unpack(file, section, storage),
                        .layer = RULES_DEBUG_FRAME};
}

/* A terminator, which can also stand between linked objects, yields a failed body. */
static Entry read_entry(const CfiSection *section, Cursor *in) {
    uint64_t length = cursor_u32(in);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(in);
    Entry entry = {.body = *in};
    if (cursor_bytes(in, length))
        entry.body.size = in->offset;
    else
        cursor_fail(&entry.body);

    uint64_t place = entry.body.offset;
    if (section->layer == RULES_EH_FRAME) {
        uint32_t distance = cursor_u32(&entry.body);
        entry.is_common = distance == 0;
        entry.common_offset = place - distance;
    } else {
        entry.common_offset = cursor_uint(&entry.body, is_wide ? 8 : 4);
        entry.is_common = entry.common_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    }
    return entry;
}

static void read_augmentation(CfiCommon *common, const char *letters, Cursor data) {
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            common->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data));
    }
}

static bool parse_common(const CfiSection *section, uint64_t offset, CfiCommon *common) {
    Cursor at = section->bytes;
    cursor_seek(&at, offset);
    Entry entry = read_entry(section, &at);
    Cursor *in = &entry.body;
    uint8_t version = cursor_u8(in);
    const char *augmentation = cursor_string(in);
    if (version >= 4)
        cursor_u16(in); /* the sizes of addresses and segments */
    common->code_alignment = cursor_uleb(in);
    common->data_alignment = cursor_sleb(in);
    common->return_register = version == 1 ? cursor_u8(in) : cursor_uleb(in);
    common->has_augmentation = augmentation[0] == 'z';
    if (common->has_augmentation)
        read_augmentation(common, augmentation, cursor_slice(in, cursor_uleb(in)));
    else if (streq(augmentation, "S"))
        common->is_signal_frame = true;
    else if (*augmentation)
        return false;

    CfiProgram program;
    cfi_program_start(&program, common, *in);
    cfi_program_step(&program);
    common->initial = program.state;
    return entry.is_common && !program.instructions.failed;
}

/* NULL if it is broken. Valid until the next call. */
static const CfiCommon *find_common(Reader *reader, uint64_t offset) {
    CfiCommon *common = table_get(&reader->commons, &offset);
    if (!common) {
        if (reader->commons.count >= COMMONS_MAX)
            table_clear(&reader->commons);
        common = table_ensure(&reader->commons, &offset);
        if (common && !parse_common(reader->section, offset, common))
            common->code_alignment = 0;
    }
    return common && common->code_alignment > 0 ? common : NULL;
}

static int list_descriptions(Reader *reader, const Rules *rules) {
    const CfiSection *section = reader->section;
    for (Cursor at = section->bytes; cursor_left(&at) > 0 && at.size <= UINT32_MAX;) {
        Entry entry = read_entry(section, &at);
        Cursor *in = &entry.body;
        const CfiCommon *common =
            in->failed || entry.is_common ? NULL : find_common(reader, entry.common_offset);
        if (!common)
            continue;
        uint64_t start = read_pointer(in, common->pointer_encoding, section->address);
        uint64_t size = read_number(in, common->pointer_encoding);
        if (common->has_augmentation)
            cursor_bytes(in, cursor_uleb(in));
        /* Linkers leave the descriptions of discarded functions at address 0. */
        if (in->failed || start == 0 || start < rules->start || start >= rules->end ||
            size > rules->end - start)
            continue;
        Description description = {start, size, entry.common_offset, in->offset, in->size};
        if (ARRAY_PUSH(&reader->descriptions, description) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void run_description(Reader *reader, const Description *description, Rules *rules) {
    const CfiCommon *common = find_common(reader, description->common_offset);
    if (!common)
        return;
    Cursor instructions = reader->section->bytes;
    instructions.offset = description->instructions_start;
    instructions.size = description->instructions_end;
    CfiProgram program;
    cfi_program_start(&program, common, instructions);

    for (uint64_t at = description->start, end = at + description->size; at < end;) {
        uint64_t length = cfi_program_step(&program);
        length = MIN(length, end - at);
        rules_add(rules, reader->section->layer, at, at + length,
                  program.instructions.failed ? row_of_kind(UNWIND_UNSUPPORTED)
                                              : cfi_row(common, &program.state));
        at += length;
    }
}

static int compare_descriptions(const void *left, const void *right) {
    const Description *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

int cfi_read(const CfiSection *section, Rules *rules, Functions *functions) {
    CLEANUP(reader_clear)
    Reader reader = {.section = section, .commons = TABLE_OF(uint64_t, CfiCommon)};
    int r = list_descriptions(&reader, rules);
    if (r < 0)
        return r;
    /* Far cheaper than sorting the rules afterwards. */
    ARRAY_SORT(&reader.descriptions, compare_descriptions);
    ARRAY_FOREACH(description, &reader.descriptions) {
        run_description(&reader, description, rules);
        functions_add(functions, description->start, description->size, NULL, FUNCTION_NAMELESS);
    }
    return 0;
}
