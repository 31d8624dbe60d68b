#include "symbolizer/elf/functions.h"

#include "symbolizer/elf/demangle.h"

void functions_clear(Functions *functions) {
    array_clear(&functions->list);
}

void functions_add(Functions *functions, uint64_t start, uint64_t size, const char *name,
                   FunctionSource source) {
    if (size == 0 || size > UINT32_MAX || size > UINT64_MAX - start)
        return;
    Function function = {.start = start, .name = name, .size = size, .source = source};
    if (ARRAY_PUSH(&functions->list, function) < 0)
        functions->failed = true;
}

static FunctionSource symbol_source(const ElfSymbol *symbol) {
    if (symbol->superseded || symbol->type == STT_GNU_IFUNC)
        return symbol->type == STT_GNU_IFUNC ? FUNCTION_RESOLVER : FUNCTION_SUPERSEDED;
    return symbol->binding == STB_LOCAL ? FUNCTION_LOCAL : FUNCTION_EXPORTED;
}

void functions_add_symbol(Functions *functions, const ElfFile *file, const ElfSymbol *symbol) {
    if (symbol->section == SHN_UNDEF || isempty(symbol->name) || symbol->name[0] == '@')
        return;
    bool is_function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
    if (is_function && symbol->size > 0) {
        functions_add(functions, symbol->address, symbol->size, symbol->name,
                      symbol_source(symbol));
        return;
    }

    /* Hand-written assembly often gives neither type nor size. Annobin's notes start with a dot,
     * and ARM's marks of code and data with a dollar. */
    if ((!is_function && symbol->type != STT_NOTYPE) || symbol->name[0] == '.' ||
        (file->machine == EM_AARCH64 && symbol->name[0] == '$') ||
        symbol->section >= file->sections.count)
        return;
    const ElfSection *section = &file->sections.items[symbol->section];
    uint64_t offset = symbol->address - section->address;
    if ((section->flags & SHF_EXECINSTR) && offset < section->size)
        functions_add(functions, symbol->address, symbol->size ?: section->size - offset,
                      symbol->name, symbol->size ? symbol_source(symbol) : FUNCTION_LABEL);
}

/* Of aliases, `write` is better known than `__write`, and `free` than `cfree`. */
static int compare_names(const char *a, const char *b) {
    return COMPARE(strspn(a, "_"), strspn(b, "_"))
               ?: COMPARE(strcspn(a, "@"), strcspn(b, "@")) ?: strcmp(a, b);
}

static int compare_functions(const void *left, const void *right) {
    const Function *a = left, *b = right;
    int order = COMPARE(a->start, b->start) ?: COMPARE(a->source, b->source);
    return order != 0 || !a->name ? order : compare_names(a->name, b->name);
}

/* Decides between `kept` and the next function. Returns whether `next` is one of its own. */
static bool make_room(Function *kept, const Function *next) {
    uint64_t distance = next->start - kept->start;
    if (distance >= kept->size)
        return true;
    if (distance == 0) {
        if (kept->source == FUNCTION_LABEL && next->source == FUNCTION_NAMELESS) {
            kept->size = next->size;
            kept->source = FUNCTION_LOCAL;
        }
        return false;
    }
    bool is_firm = kept->source < FUNCTION_LABEL;
    if (is_firm && (next->source >= FUNCTION_LABEL || distance + next->size <= kept->size))
        return false;
    kept->size = distance;
    return true;
}

static void remove_overlaps(Functions *functions) {
    size_t kept = 0;
    ARRAY_FOREACH(function, &functions->list)
        if (kept == 0 || make_room(&functions->list.items[kept - 1], function))
            functions->list.items[kept++] = *function;
    functions->list.count = kept;
}

void functions_settle(Functions *functions) {
    ARRAY_SORT(&functions->list, compare_functions);
    remove_overlaps(functions);
}

void functions_merge(Functions *functions, Functions *others) {
    ARRAY_SORT(&others->list, compare_functions);
    if (others->failed || ARRAY_RESERVE(&functions->list, others->list.count) < 0) {
        functions->failed = true;
        return;
    }
    Function *items = functions->list.items;
    for (size_t i = functions->list.count, j = others->list.count; j > 0;) {
        Function *place = &items[i + j - 1];
        bool own_is_later =
            i > 0 && compare_functions(&items[i - 1], &others->list.items[j - 1]) > 0;
        *place = own_is_later ? items[--i] : others->list.items[--j];
    }
    functions->list.count += others->list.count;
    remove_overlaps(functions);
}

const Function *functions_find(const Functions *functions, uint64_t address) {
    const Function *items = functions->list.items;
    size_t ended =
        COUNT_LEADING(i, functions->list.count, items[i].start + items[i].size <= address);
    return ended < functions->list.count ? &items[ended] : NULL;
}

void function_append_name(const Function *function, Buffer *out) {
    if (function->source == FUNCTION_GO)
        buffer_append(out, function->name, strnlen(function->name, FRAME_NAME_MAX));
    else
        demangle_append(out, function->name);
    if (function->source == FUNCTION_PLT)
        buffer_append_text(out, "@plt");
}

bool function_is_entry(const Function *function) {
    if (function->source == FUNCTION_PLT || function->source >= FUNCTION_RESOLVER ||
        !function->name)
        return false;
    return function->source == FUNCTION_GO ||
           !(strstr(function->name, ".cold") || strstr(function->name, ".part."));
}
