#include "symbolizer/elf/elf_file.h"

#include <stdio.h>

#define SEGMENTS_MAX 256

static uint64_t read_word(const ElfFile *file, Cursor *cursor) {
    return cursor_uint(cursor, file->word_size);
}

static Cursor file_range(const ElfFile *file, uint64_t offset, uint64_t size) {
    Cursor bytes = file->bytes;
    cursor_seek(&bytes, offset);
    return cursor_slice(&bytes, MIN(size, cursor_left(&bytes)));
}

static int read_segments(ElfFile *file, Cursor table, size_t count, size_t entry_size) {
    for (size_t i = 0; i < MIN(count, (size_t)SEGMENTS_MAX); i++) {
        Cursor entry = cursor_slice(&table, entry_size);
        ElfSegment segment = {.type = cursor_u32(&entry)};
        if (file->word_size == 8)
            segment.flags = cursor_u32(&entry);
        segment.offset = read_word(file, &entry);
        segment.address = read_word(file, &entry);
        read_word(file, &entry); /* the physical address */
        segment.file_size = read_word(file, &entry);
        read_word(file, &entry); /* the size in memory */
        if (file->word_size == 4)
            segment.flags = cursor_u32(&entry);
        segment.alignment = read_word(file, &entry);
        if (entry.failed)
            break;
        if (segment.file_size <= UINT64_MAX - segment.address &&
            ARRAY_PUSH(&file->segments, segment) < 0)
            return -ENOMEM;
    }
    return 0;
}

static ElfSection read_section(const ElfFile *file, Cursor *entry, Cursor names) {
    ElfSection section = {.name = elf_string(names, cursor_u32(entry))};
    section.type = cursor_u32(entry);
    section.flags = read_word(file, entry);
    section.address = read_word(file, entry);
    section.offset = read_word(file, entry);
    section.size = read_word(file, entry);
    section.link = cursor_u32(entry);
    cursor_u32(entry); /* sh_info */
    section.alignment = read_word(file, entry);
    return section;
}

static int read_sections(ElfFile *file, Cursor table, size_t count, size_t entry_size,
                         size_t names_index) {
    Cursor names_entry = table;
    cursor_seek(&names_entry, names_index * entry_size);
    ElfSection names_section = read_section(file, &names_entry, (Cursor){0});
    Cursor names = elf_section_bytes(file, &names_section);

    for (size_t i = 0; i < count; i++) {
        Cursor entry = cursor_slice(&table, entry_size);
        ElfSection section = read_section(file, &entry, names);
        if (entry.failed)
            break;
        if (ARRAY_PUSH(&file->sections, section) < 0)
            return -ENOMEM;
    }
    return 0;
}

int elf_file_parse(ElfFile *file, Cursor bytes) {
    *file = (ElfFile){.bytes = bytes};
    const uint8_t *identity = cursor_bytes(&bytes, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0 || identity[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    file->word_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    file->type = cursor_u16(&bytes);
    file->machine = cursor_u16(&bytes);
    cursor_u32(&bytes); /* the version */
    file->entry = read_word(file, &bytes);
    Cursor segments = file_range(file, read_word(file, &bytes), UINT64_MAX);
    Cursor sections = file_range(file, read_word(file, &bytes), UINT64_MAX);
    cursor_bytes(&bytes, 6); /* the flags and the header's size */
    uint16_t segment_size = cursor_u16(&bytes), segment_count = cursor_u16(&bytes);
    uint16_t section_size = cursor_u16(&bytes), section_count = cursor_u16(&bytes);
    uint16_t names_index = cursor_u16(&bytes);
    if (bytes.failed || (file->type != ET_EXEC && file->type != ET_DYN))
        return -ENOEXEC;

    int r = read_segments(file, segments, segment_count, segment_size);
    return r < 0 ? r : read_sections(file, sections, section_count, section_size, names_index);
}

void elf_file_clear(ElfFile *file) {
    array_clear(&file->segments);
    array_clear(&file->sections);
}

const ElfSection *elf_file_section(const ElfFile *file, const char *name) {
    ARRAY_FOREACH(section, &file->sections)
        if (section->type != SHT_NOBITS && streq(section->name, name))
            return section;
    return NULL;
}

const ElfSegment *elf_file_segment(const ElfFile *file, uint32_t type) {
    ARRAY_FOREACH(segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

Cursor elf_section_bytes(const ElfFile *file, const ElfSection *section) {
    if (!section || section->type == SHT_NOBITS)
        return (Cursor){0};
    return file_range(file, section->offset, section->size);
}

Cursor elf_segment_bytes(const ElfFile *file, const ElfSegment *segment) {
    return segment ? file_range(file, segment->offset, segment->file_size) : (Cursor){0};
}

Cursor elf_file_at(const ElfFile *file, uint64_t address) {
    ARRAY_FOREACH(segment, &file->segments) {
        if (segment->type != PT_LOAD || address - segment->address >= segment->file_size)
            continue;
        Cursor bytes = elf_segment_bytes(file, segment);
        cursor_seek(&bytes, address - segment->address);
        return cursor_slice(&bytes, cursor_left(&bytes));
    }
    return (Cursor){0};
}

uint64_t elf_file_dynamic(const ElfFile *file, uint64_t tag) {
    Cursor entries = elf_segment_bytes(file, elf_file_segment(file, PT_DYNAMIC));
    for (uint64_t found; (found = read_word(file, &entries)) != DT_NULL;) {
        uint64_t value = read_word(file, &entries);
        if (found == tag)
            return value;
    }
    return 0;
}

static bool find_build_id(Cursor notes, uint64_t alignment, char *ret) {
    size_t mask = alignment == 8 ? 7 : 3;
    while (cursor_left(&notes) > 0) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        Cursor name = cursor_slice(&notes, name_size);
        cursor_bytes(&notes, -notes.offset & mask);
        const uint8_t *id = cursor_bytes(&notes, size);
        cursor_bytes(&notes, -notes.offset & mask);
        if (!id || type != NT_GNU_BUILD_ID || size < 2 || size > BUILD_ID_MAX_SIZE ||
            !streq(cursor_string(&name), ELF_NOTE_GNU))
            continue;
        for (size_t i = 0; i < size; i++)
            snprintf(ret + 2 * i, 3, "%02x", id[i]);
        return true;
    }
    return false;
}

void elf_file_build_id(const ElfFile *file, char ret[static BUILD_ID_TEXT_SIZE]) {
    ret[0] = 0;
    /* Sections come first, because a debug file's segments describe another file. */
    ARRAY_FOREACH(section, &file->sections)
        if (section->type == SHT_NOTE &&
            find_build_id(elf_section_bytes(file, section), section->alignment, ret))
            return;
    ARRAY_FOREACH(segment, &file->segments)
        if (segment->type == PT_NOTE &&
            find_build_id(elf_segment_bytes(file, segment), segment->alignment, ret))
            return;
}

const char *elf_file_debug_link(const ElfFile *file, uint32_t *ret_crc) {
    Cursor bytes = elf_section_bytes(file, elf_file_section(file, ".gnu_debuglink"));
    const char *name = bytes.data ? cursor_string(&bytes) : "";
    cursor_bytes(&bytes, -bytes.offset & 3);
    *ret_crc = cursor_u32(&bytes);
    return bytes.failed ? "" : name;
}
