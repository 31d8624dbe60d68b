#include "runtimes/v8/inspect.h"

#include "arch/instruction.h"
#include "base/units.h"
#include "runtimes/v8/versions.h"
#include "symbolizer/unwind/cfi.h"

#define MIN_BUILTINS_SIZE (512 * KIB)

/* How each symbol starts after "v8dbg_". The rest names a C++ type, which changes. */
static const char *const constant_names[V8_CONSTANT_COUNT] = {
    [V8_TAGGED_SIZE] = "TaggedSize",
    [V8_SHARED_TYPE] = "type_SharedFunctionInfo__",
    [V8_SCRIPT_TYPE] = "type_Script__",
    [V8_SCOPE_TYPE] = "type_ScopeInfo__",
    [V8_CODE_TYPE] = "type_Code__",
    [V8_REGEXP_TYPE] = "type_JSRegExp__",
    [V8_BASELINE_KIND] = "CodeKindBaseline",
    [V8_WASM_FRAME] = "frametype_WasmFrame",
    [V8_FUNCTION_SHARED] = "class_JSFunction__shared__",
    [V8_SHARED_NAME] = "class_SharedFunctionInfo__name_or_scope_info__",
    [V8_SHARED_SCRIPT] = "class_SharedFunctionInfo__script_",
    [V8_SHARED_FLAGS] = "class_SharedFunctionInfo__flags__",
    [V8_SCOPE_FIRST_LOCAL] = "scopeinfo_idx_first_vars",
    [V8_REGEXP_SOURCE] = "class_JSRegExp__source__",
    [V8_REGEXP_FRAME] = "frametype_IrregexpFrame",
    [V8_REGEXP_DATA_TYPE] = "type_IrRegExpData__",
    [V8_REGEXP_DATA_SOURCE] = "class_RegExpData__source__",
    [V8_CODE_FLAGS] = "class_Code__flags__",
    [V8_CODE_SIZE] = "class_Code__instruction_size__",
    [V8_STREAM_HEADER_SIZE] = "class_InstructionStream__instruction_start__",
    [V8_LITERALS_INDEX] = "DeoptimizationDataLiteralArrayIndex",
    [V8_CALLS_INDEX] = "DeoptimizationDataInliningPositionsIndex",
    [V8_SCRIPT_NAME] = "class_Script__name__",
    [V8_MAP_TYPE] = "class_Map__instance_type__",
};

static uint32_t number_at(const InspectedFile *file, uint64_t address) {
    Cursor bytes = elf_file_at(file->elf, address);
    return address ? cursor_u32(&bytes) : 0;
}

static void read_constant(const InspectedFile *file, const ElfSymbol *symbol, V8Facts *facts) {
    const char *name = symbol->section == SHN_UNDEF ? NULL : startswith(symbol->name, "v8dbg_");
    for (int i = 0; name && i < V8_CONSTANT_COUNT; i++) {
        const char *rest = startswith(name, constant_names[i]);
        if (rest && (!*rest || rest[-1] == '_'))
            facts->constants[i] = number_at(file, symbol->address);
    }
}

static AddressRange builtins_by_name(const Functions *functions) {
    AddressRange found = {0};
    ARRAY_FOREACH(function, &functions->list)
        if (function->name && startswith(function->name, "Builtins_"))
            found =
                (AddressRange){found.start ?: function->start, function->start + function->size};
    return found;
}

/* They are by far the longest stretch of code that has no call frame information. */
static AddressRange builtins_by_gap(const ElfFile *file) {
    CLEANUP(rules_clear) Rules rules = {0};
    CLEANUP(functions_clear) Functions described = {0};
    CfiSection section = cfi_find_eh_frame(file);
    AddressRange longest = {0};
    rules_init(&rules, file);
    if (cfi_read(&section, &rules, &described) < 0)
        return longest;
    functions_settle(&described);
    for (size_t i = 1; i < described.list.count; i++) {
        const Function *before = &described.list.items[i - 1];
        AddressRange gap = {before->start + before->size, described.list.items[i].start};
        if (gap.end - gap.start > MAX(longest.end - longest.start, (uint64_t)MIN_BUILTINS_SIZE))
            longest = gap;
    }
    return longest;
}

bool v8_inspect(const InspectedFile *file, Buffer *facts) {
    if (file->elf->machine != ARCH_ELF_MACHINE || file->elf->word_size != sizeof(uint64_t))
        return false;
    V8Facts found;
    memset(&found, 0, sizeof(found));
    found.major = number_at(file, inspected_symbol(file, "_ZN2v88internal7Version6major_E"));
    if (!found.major)
        return false;
    found.minor = number_at(file, inspected_symbol(file, "_ZN2v88internal7Version6minor_E"));
    for (size_t table = 0; table < ELEMENTSOF(file->tables); table++)
        for (size_t i = 0; i < file->tables[table].count; i++) {
            ElfSymbol symbol = elf_symbols_at(&file->tables[table], i);
            read_constant(file, &symbol, &found);
        }
    found.builtins = builtins_by_name(file->functions);
    if (found.builtins.end - found.builtins.start < MIN_BUILTINS_SIZE)
        found.builtins = builtins_by_gap(file->elf);
    buffer_append(facts, &found, sizeof(found));
    return true;
}
