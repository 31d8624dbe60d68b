#include "symbolizer/unwind/plt_targets.h"

static const char *target_name(const ElfRelocation *relocation, const ElfSymbols *symbols,
                               const Functions *functions, PltRelocations types) {
    if (relocation->type == types.lazy || relocation->type == types.eager)
        return elf_symbols_at(symbols, relocation->symbol).name;
    if (relocation->type != types.by_resolver)
        return NULL;
    const Function *resolver = functions_find(functions, relocation->addend);
    return resolver && resolver->start == relocation->addend ? resolver->name : NULL;
}

int plt_list_targets(const ElfFile *file, const Functions *functions, PltRelocations types,
                     Table *targets) {
    ElfSymbols symbols = elf_symbols_dynamic(file);
    ElfRelocation relocation;
    for (ElfRelocations all = {file}; elf_relocations_next(&all, &relocation);) {
        const char *name = target_name(&relocation, &symbols, functions, types);
        if (isempty(name))
            continue;
        const char **target = table_ensure(targets, &relocation.address);
        if (!target)
            return -ENOMEM;
        *target = name;
    }
    return 0;
}
