#include "runtimes/code_reader.h"

#define MAX_FUNCTION_SIZE (1 << 20)

Function *inspected_function_at(const InspectedFile *file, uint64_t address) {
    Function *function = (Function *)functions_find(file->functions, address);
    return function && function->start <= address ? function : NULL;
}

Function *inspected_function(const InspectedFile *file, const char *symbol) {
    uint64_t address = inspected_symbol(file, symbol);
    return address ? inspected_function_at(file, address) : NULL;
}

CodeReader code_reader_of(const InspectedFile *file, const Function *function) {
    if (!function)
        return (CodeReader){file};
    Cursor code = elf_file_at(file->elf, function->start);
    size_t size = MIN(function->size, (uint32_t)MAX_FUNCTION_SIZE);
    return (CodeReader){file, cursor_slice(&code, MIN(size, cursor_left(&code))), function->start};
}

Function *code_reader_target(const CodeReader *reader) {
    Function *target = reader->target ? inspected_function_at(reader->file, reader->target) : NULL;
    return target && target->start != reader->start ? target : NULL;
}
