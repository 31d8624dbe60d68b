/* The order of the steps matters. Symbols, Go's table and the call frame information come first,
 * and what they leave undescribed is then inferred from the instructions. A runtime's inspector
 * comes after those, as it looks functions up and gives them their roles.
 *
 * A file of another CPU or word size gets names but no rules. Lines are an index of their own,
 * so that no walk waits for DWARF. */
#include "symbolizer/index_build.h"

#include <zlib.h>

#include "arch/instruction.h"
#include "symbolizer/allocator.h"
#include "symbolizer/elf/elf_compression.h"
#include "symbolizer/index_format.h"
#include "symbolizer/index_write.h"
#include "symbolizer/lines/dwarf_lines.h"
#include "symbolizer/lines/go_lines.h"
#include "symbolizer/unwind/cfi.h"
#include "symbolizer/unwind/entry_points.h"
#include "symbolizer/unwind/go_rules.h"
#include "symbolizer/unwind/inference.h"
#include "symbolizer/unwind/plt.h"

static void content_clear(IndexContent *content) {
    functions_clear(&content->functions);
    buffer_clear(&content->facts);
    buffer_clear(&content->allocator_sites);
    rule_table_clear(&content->rule_table);
}

bool index_debug_file_matches(const ElfFile *file, const ElfFile *debug) {
    char id[BUILD_ID_TEXT_SIZE], debug_id[BUILD_ID_TEXT_SIZE];
    elf_file_build_id(file, id);
    elf_file_build_id(debug, debug_id);
    if (*id && *debug_id)
        return streq(id, debug_id);
    uint32_t crc;
    return *elf_file_debug_link(file, &crc) &&
           crc32_z(0, debug->bytes.data, debug->bytes.size) == crc;
}

/* The last table may be that of `mini`, which lies in `mini_storage`. */
static void find_symbols(InspectedFile *file, const ElfFile *debug, ElfFile *mini,
                         Buffer *mini_storage) {
    const ElfFile *owners[ELEMENTSOF(file->tables)] = {file->elf, file->elf};
    if (debug && elf_symbols_static(debug).count > 0)
        owners[2] = debug;
    else if (elf_file_parse(mini, elf_file_mini_debug_info(file->elf, mini_storage)) >= 0)
        owners[2] = mini;

    for (size_t table = 0; table < ELEMENTSOF(owners) && owners[table]; table++) {
        file->tables[table] =
            (table == 0 ? elf_symbols_dynamic : elf_symbols_static)(owners[table]);
        for (size_t i = 0; i < file->tables[table].count; i++) {
            ElfSymbol symbol = elf_symbols_at(&file->tables[table], i);
            functions_add_symbol(file->functions, owners[table], &symbol);
        }
    }
}

static int read_frames(const ElfFile *file, const ElfFile *debug, Rules *rules,
                       Functions *functions) {
    CLEANUP(buffer_clear) Buffer storage = {0};
    CfiSection eh_frame = cfi_find_eh_frame(file);
    CfiSection debug_frame = cfi_find_debug_frame(file, &storage);
    if (debug_frame.bytes.size == 0 && debug)
        debug_frame = cfi_find_debug_frame(debug, &storage);
    int r = cfi_read(&eh_frame, rules, functions);
    return r < 0 ? r : cfi_read(&debug_frame, rules, functions);
}

static void read_go_table(const ElfFile *file, Rules *rules, Functions *functions) {
    GoTable table = go_table_find(file);
    int goroutine_at = go_rules_find_goroutine(file, &table);
    for (size_t i = 0; i < table.count; i++) {
        GoFunction function;
        if (!go_table_function(&table, i, &function) || isempty(function.name))
            continue;
        /* With cgo the table also lists C functions, which their own symbols describe better. */
        bool is_go = function.depths.size > 0;
        functions_add(functions, function.start, function.end - function.start, function.name,
                      is_go ? FUNCTION_GO : FUNCTION_LABEL);
        go_rules_add(file, &function, goroutine_at, rules);
    }
}

static int read_undescribed_code(const ElfFile *file, Rules *rules, Functions *functions) {
    CLEANUP(functions_clear) Functions found = {0};
    functions_settle(functions);
    int r =
        entry_points_mark(file, functions, rules) ?: plt_read_all(file, functions, rules, &found);
    if (r == 0)
        r = inference_fill_gaps(file, functions, rules, &found);
    functions_merge(functions, &found);
    return r;
}

static int read_code(IndexContent *content, const ElfFile *file, const ElfFile *debug,
                     IndexDepth depth) {
    CLEANUP(rules_clear) Rules rules = {0};
    if (file->machine != ARCH_ELF_MACHINE || file->word_size != 8) {
        functions_settle(&content->functions);
        return 0;
    }
    if (depth == INDEX_EVERYTHING)
        rules_init(&rules, file);
    read_go_table(file, &rules, &content->functions);
    int r = read_frames(file, debug, &rules, &content->functions);
    if (r == 0)
        r = read_undescribed_code(file, &rules, &content->functions);
    return r < 0 ? r : rules_lay_out(&rules, &content->rule_table);
}

static const ElfFile *holder_of_dwarf(const ElfFile *file, const ElfFile *debug) {
    return debug && dwarf_lines_size(file) == 0 ? debug : file;
}

static uint64_t measure_lines(const ElfFile *file, const ElfFile *debug) {
    return dwarf_lines_size(holder_of_dwarf(file, debug)) + go_table_find(file).size;
}

bool index_file_has_lines(const ElfFile *file) {
    return measure_lines(file, NULL) > 0;
}

static int build_lines(const ElfFile *file, const ElfFile *debug, int out_fd) {
    CLEANUP(line_table_clear) LineTable table = line_table_of(file, out_fd);
    go_lines_read(file, &table);
    dwarf_lines_read(holder_of_dwarf(file, debug), &table);
    return line_table_finish(&table);
}

int index_build(const ElfFile *file, const ElfFile *debug, IndexDepth depth,
                const Inspector *inspector, int out_fd) {
    if (depth == INDEX_LINES)
        return build_lines(file, debug, out_fd);
    CLEANUP(buffer_clear) Buffer mini_storage = {0};
    CLEANUP(elf_file_clear) ElfFile mini = {0};
    CLEANUP(content_clear) IndexContent content = {0};
    if (depth != INDEX_BUILD_ID) {
        InspectedFile inspected = {.elf = file, .functions = &content.functions};
        find_symbols(&inspected, debug, &mini, &mini_storage);
        int r = read_code(&content, file, debug, depth);
        if (r < 0)
            return r;
        if (inspector)
            inspector->inspect(&inspected, &content.facts);
        if (depth == INDEX_EVERYTHING)
            allocator_find_sites(&inspected, &content.allocator_sites);
    }
    if (depth == INDEX_EVERYTHING)
        content.lines_size = measure_lines(file, debug);
    return content.functions.failed ? -ENOMEM : index_write(file, &content, out_fd);
}
