#include "symbolizer/index.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "symbolizer/index_format.h"

struct Index {
    void *bytes;
    size_t size;
    bool is_in_memory;
    IndexHeader header;
};

static const size_t item_sizes[INDEX_PART_COUNT] = {
    [INDEX_SEGMENTS] = sizeof(IndexSegment),    [INDEX_FACTS] = sizeof(uint8_t),
    [INDEX_GUIDE] = sizeof(uint64_t),           [INDEX_DIRECTORY] = sizeof(uint32_t),
    [INDEX_ROWS] = sizeof(struct unwind_row),   [INDEX_FUNCTIONS] = sizeof(IndexSymbol),
    [INDEX_LINE_SPANS] = sizeof(IndexLineSpan), [INDEX_LINE_ROWS] = sizeof(IndexLineRow),
    [INDEX_SCOPES] = sizeof(IndexScope),        [INDEX_STRINGS] = sizeof(char),
    [INDEX_ALLOCATOR] = sizeof(uint8_t),
};

static const void *items_of(const Index *index, IndexPart part) {
    return (const uint8_t *)index->bytes + index->header.parts[part].offset;
}

static size_t count_of(const Index *index, IndexPart part) {
    return index->header.parts[part].size / item_sizes[part];
}

static bool is_sound(const Index *index) {
    const IndexHeader *header = &index->header;
    if (memcmp(header->magic, INDEX_MAGIC, sizeof(header->magic)) != 0)
        return false;
    for (size_t i = 0; i < INDEX_PART_COUNT; i++)
        if (header->parts[i].offset % 8 != 0 || header->parts[i].offset > index->size ||
            header->parts[i].size > index->size - header->parts[i].offset)
            return false;

    const char *strings = items_of(index, INDEX_STRINGS);
    size_t strings_size = count_of(index, INDEX_STRINGS);
    return strings_size > 0 && strings[strings_size - 1] == 0 &&
           header->build_id[BUILD_ID_TEXT_SIZE - 1] == 0 && build_id_is_hex(header->build_id) &&
           header->first_granule <= UINT64_MAX >> UNWIND_GRANULE_BITS &&
           count_of(index, INDEX_SEGMENTS) <= INDEX_MAX_SEGMENTS &&
           count_of(index, INDEX_DIRECTORY) <= INDEX_MAX_GRANULES;
}

int index_open(int fd, Index **ret) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_size < (off_t)sizeof(IndexHeader))
        return -ENOEXEC;
    CLEANUP(index_freep) Index *index = calloc(1, sizeof(*index));
    if (!index)
        return -ENOMEM;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return negative_errno();
    index->bytes = bytes;
    index->size = status.st_size;
    index->is_in_memory = fcntl(fd, F_GET_SEALS) >= 0; /* only memfds and tmpfs have seals */
    madvise(bytes, index->size, MADV_RANDOM);
    memcpy(&index->header, bytes, sizeof(index->header));
    if (!is_sound(index))
        return -ENOEXEC;
    index_release_pages(index);
    *ret = TAKE_PTR(index);
    return 0;
}

void index_free(Index *index) {
    if (index && index->bytes)
        munmap(index->bytes, index->size);
    free(index);
}

size_t index_size(const Index *index) {
    return index->size;
}

bool index_is_in_memory(const Index *index) {
    return index->is_in_memory;
}

void index_release_pages(const Index *index) {
    madvise(index->bytes, index->size, MADV_DONTNEED);
}

const char *index_build_id(const Index *index) {
    return isempty(index->header.build_id) ? NULL : index->header.build_id;
}

/* lld packs segments into shared pages of the file, so a mapping can touch several. Code counts
 * before data, and then the segment with the most bytes in the mapping. */
int index_mapping_address(const Index *index, uint64_t file_offset, uint64_t size, uint64_t *ret) {
    const IndexSegment *segments = items_of(index, INDEX_SEGMENTS), *best = NULL;
    uint64_t best_overlap = 0;
    for (size_t i = 0; i < count_of(index, INDEX_SEGMENTS); i++) {
        const IndexSegment *segment = &segments[i];
        uint64_t start = MAX(file_offset, segment->offset);
        uint64_t end = MIN(file_offset + size, segment->offset + segment->size);
        if (start >= end || (best && (COMPARE(segment->is_code, best->is_code)
                                          ?: COMPARE(end - start, best_overlap)) <= 0))
            continue;
        best = segment;
        best_overlap = end - start;
    }
    if (!best)
        return -ENOENT;
    *ret = best->address - best->offset + file_offset;
    return 0;
}

int index_file_offset(const Index *index, uint64_t address, uint64_t *ret) {
    const IndexSegment *segments = items_of(index, INDEX_SEGMENTS);
    for (size_t i = 0; i < count_of(index, INDEX_SEGMENTS); i++)
        if (segments[i].is_code && address - segments[i].address < segments[i].size) {
            *ret = address - segments[i].address + segments[i].offset;
            return 0;
        }
    return -ENOENT;
}

static const char *string_at(const Index *index, uint32_t offset) {
    if (offset == 0 || offset >= count_of(index, INDEX_STRINGS))
        return NULL;
    return (const char *)items_of(index, INDEX_STRINGS) + offset;
}

IndexFunction index_function_at(const Index *index, size_t number) {
    const IndexSymbol *symbol = (const IndexSymbol *)items_of(index, INDEX_FUNCTIONS) + number;
    return (IndexFunction){string_at(index, symbol->name), symbol->address, symbol->role,
                           symbol->is_entry};
}

IndexFunction index_function(const Index *index, uint64_t address) {
    IndexFunction unknown = {.start = address};
    const uint64_t *guide = items_of(index, INDEX_GUIDE);
    size_t pages = COUNT_LEADING(i, count_of(index, INDEX_GUIDE), guide[i] <= address);
    size_t first = (pages - 1) * INDEX_FUNCTIONS_PER_GUIDE;
    if (pages == 0 || first >= count_of(index, INDEX_FUNCTIONS))
        return unknown;

    const IndexSymbol *page = (const IndexSymbol *)items_of(index, INDEX_FUNCTIONS) + first;
    size_t count = MIN(count_of(index, INDEX_FUNCTIONS) - first, (size_t)INDEX_FUNCTIONS_PER_GUIDE);
    size_t before = COUNT_LEADING(i, count, page[i].address <= address);
    if (before == 0 || address - page[before - 1].address >= page[before - 1].size)
        return unknown;
    return index_function_at(index, first + before - 1);
}

size_t index_function_count(const Index *index) {
    return count_of(index, INDEX_FUNCTIONS);
}

uint64_t index_lines_size(const Index *index) {
    return index->header.lines_size;
}

IndexLine index_line(const Index *index, uint64_t address) {
    const IndexLineSpan *spans = items_of(index, INDEX_LINE_SPANS);
    size_t begun = COUNT_LEADING(i, count_of(index, INDEX_LINE_SPANS), spans[i].start <= address);
    const IndexLineSpan *span = begun > 0 ? &spans[begun - 1] : NULL;
    if (!span || (uint64_t)span->first_row + span->row_count > count_of(index, INDEX_LINE_ROWS))
        return (IndexLine){0};
    const IndexLineRow *rows =
        (const IndexLineRow *)items_of(index, INDEX_LINE_ROWS) + span->first_row;
    begun = COUNT_LEADING(i, span->row_count, rows[i].offset <= address - span->start);
    return begun > 0 ? (IndexLine){rows[begun - 1].scope, rows[begun - 1].line} : (IndexLine){0};
}

SourceScope index_scope(const Index *index, uint32_t scope) {
    if (scope >= count_of(index, INDEX_SCOPES))
        return (SourceScope){0};
    IndexScope found = ((const IndexScope *)items_of(index, INDEX_SCOPES))[scope];
    return (SourceScope){
        string_at(index, found.name), string_at(index, found.file), found.start_line,
        found.caller < scope ? (IndexLine){found.caller, found.call_line} : (IndexLine){0}};
}

Cursor index_facts(const Index *index) {
    return cursor_of(items_of(index, INDEX_FACTS), count_of(index, INDEX_FACTS));
}

Cursor index_allocator_sites(const Index *index) {
    return cursor_of(items_of(index, INDEX_ALLOCATOR), count_of(index, INDEX_ALLOCATOR));
}

size_t index_granules(const Index *index, uint64_t *ret_first) {
    *ret_first = index->header.first_granule;
    return MAX(count_of(index, INDEX_DIRECTORY), (size_t)1) - 1;
}

size_t index_granule_rows(const Index *index, uint64_t granule, const struct unwind_row **ret) {
    const uint32_t *directory = items_of(index, INDEX_DIRECTORY);
    uint64_t first;
    size_t granules = index_granules(index, &first);
    *ret = items_of(index, INDEX_ROWS);
    if (granule - first >= granules)
        return 0;
    uint32_t start = directory[granule - first], end = directory[granule - first + 1];
    if (start > end || end > count_of(index, INDEX_ROWS) || end - start > UNWIND_GRANULE_SIZE)
        return 0;
    *ret += start;
    return end - start;
}

struct unwind_row index_row(const Index *index, uint64_t address) {
    const struct unwind_row *rows;
    size_t count = index_granule_rows(index, address >> UNWIND_GRANULE_BITS, &rows);
    size_t begun = COUNT_LEADING(i, count, rows[i].start <= address % UNWIND_GRANULE_SIZE);
    return begun > 0 ? rows[begun - 1] : (struct unwind_row){.kind = UNWIND_NO_RULE};
}
