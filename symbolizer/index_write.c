#include "symbolizer/index_write.h"

#include "base/units.h"
#include "symbolizer/index_parts.h"

#define STRINGS_BATCH_SIZE (256 * KIB)

static void write_segments(IndexParts *parts, const ElfFile *file) {
    CLEANUP(buffer_clear) Buffer segments = {0};
    ARRAY_FOREACH(segment, &file->segments) {
        IndexSegment entry = {segment->offset, segment->address, segment->file_size,
                              elf_segment_is_code(segment)};
        if (segment->type == PT_LOAD)
            buffer_append(&segments, &entry, sizeof(entry));
    }
    index_parts_take(parts, INDEX_SEGMENTS, &segments);
}

/* Names can come to hundreds of megabytes, so they are written as they are made. */
static void write_functions(IndexParts *parts, const Functions *functions) {
    CLEANUP(buffer_clear) Buffer entries = {0}, guide = {0}, strings = {0};
    buffer_u8(&strings, 0); /* the offset 0 stands for no name */
    for (size_t i = 0; i < functions->list.count && parts->result == 0; i++) {
        const Function *function = &functions->list.items[i];
        IndexSymbol entry = {.address = function->start,
                             .size = MIN(function->size, (1U << INDEX_SIZE_BITS) - 1),
                             .is_entry = function_is_entry(function),
                             .role = function->role};
        if (function->name) {
            entry.name = parts->header.parts[INDEX_STRINGS].size + strings.bytes.count;
            function_append_name(function, &strings);
            buffer_u8(&strings, 0);
        }
        buffer_append(&entries, &entry, sizeof(entry));
        if (i % INDEX_FUNCTIONS_PER_GUIDE == 0)
            buffer_u64(&guide, function->start);
        if (strings.bytes.count >= STRINGS_BATCH_SIZE)
            index_parts_take(parts, INDEX_STRINGS, &strings);
    }
    index_parts_take(parts, INDEX_STRINGS, &strings);
    index_parts_take(parts, INDEX_GUIDE, &guide);
    index_parts_take(parts, INDEX_FUNCTIONS, &entries);
}

int index_write(const ElfFile *file, IndexContent *content, int out_fd) {
    RuleTable *rules = &content->rule_table;
    IndexParts parts = {out_fd, .header = {.first_granule = rules->first_granule,
                                           .lines_size = content->lines_size}};
    write_segments(&parts, file);
    INDEX_PARTS_APPEND_ARRAY(&parts, INDEX_DIRECTORY, &rules->directory);
    INDEX_PARTS_APPEND_ARRAY(&parts, INDEX_ROWS, &rules->rows);
    rule_table_clear(rules);
    index_parts_take(&parts, INDEX_FACTS, &content->facts);
    index_parts_take(&parts, INDEX_ALLOCATOR, &content->allocator_sites);
    write_functions(&parts, &content->functions);
    return index_parts_finish(&parts, file);
}
