/* A probe in the middle of an instruction would wreck the process. So returns are found only by
 * following the code from a function's entry as the processor would. */
#include "symbolizer/allocator.h"

#include "arch/instruction.h"
#include "base/table.h"
#include "symbolizer/allocator_site.h"

#define MAX_INSTRUCTIONS 100000

/* As C names them, and as jemalloc does where it is built in beside another allocator. */
static const char *const prefixes[] = {"je_", "_rjem_", NULL};

static const struct {
    const char *name;
    AllocatorSiteKind kind;
} entries[] = {
    {"malloc", SITE_MALLOC},
    {"mallocx", SITE_MALLOC},
    {"calloc", SITE_CALLOC},
    {"realloc", SITE_REALLOC},
    {"rallocx", SITE_REALLOC},
    {"memalign", SITE_MEMALIGN},
    {"aligned_alloc", SITE_MEMALIGN},
    {"posix_memalign", SITE_POSIX_MEMALIGN},
    {"free", SITE_FREE},
    {"dallocx", SITE_FREE},
    {"sdallocx", SITE_FREE},
};

/* jemalloc and tcmalloc have `new` and `delete` of their own. These may follow the first argument.
 */
static const char *const operator_arguments[] = {
    "",
    "m",
    "RKSt9nothrow_t",
    "St11align_val_t",
    "mSt11align_val_t",
    "St11align_val_tRKSt9nothrow_t",
};

static const char *const functions_that_fill[] = {"memset", "memcpy", "memmove"};

typedef struct Finder {
    const InspectedFile *file;
    Table sites;   /* by address: the kind */
    Table visited; /* addresses, in the order in which they are followed */
    bool failed;
} Finder;

/* The symbol's AllocatorSiteKind, or -ENOENT. */
static int kind_of_symbol(const char *name) {
    const char *arguments = startswith(name, "_Znwm") ?: startswith(name, "_Znam");
    int kind = arguments ? SITE_MALLOC : SITE_FREE;
    arguments = arguments ?: startswith(name, "_ZdlPv") ?: startswith(name, "_ZdaPv");
    for (size_t i = 0; arguments && i < ELEMENTSOF(operator_arguments); i++)
        if (streq(arguments, operator_arguments[i]))
            return kind;
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        name = startswith(name, *prefix) ?: name;
    for (size_t i = 0; i < ELEMENTSOF(entries); i++)
        if (name[0] == entries[i].name[0] && streq(name, entries[i].name))
            return entries[i].kind;
    return -ENOENT;
}

static const Function *function_at(const Finder *finder, uint64_t address) {
    const Function *function = functions_find(finder->file->functions, address);
    return function && function->start <= address ? function : NULL;
}

static void add_site(Finder *finder, uint64_t address, AllocatorSiteKind kind) {
    uint64_t *site =
        table_get(&finder->sites, &address) ? NULL : table_ensure(&finder->sites, &address);
    if (site)
        *site = kind;
}

static void visit(Finder *finder, uint64_t address) {
    finder->failed |= table_intern(&finder->visited, &address) < 0;
}

/* Returns whether the file has an allocator. Any program may have `new`, which then calls that. */
static bool find_entries(Finder *finder) {
    const InspectedFile *file = finder->file;
    bool has_malloc = false;
    for (size_t table = 0; table < ELEMENTSOF(file->tables); table++)
        for (size_t i = 0; i < file->tables[table].count; i++) {
            ElfSymbol symbol = elf_symbols_at(&file->tables[table], i);
            bool is_function = symbol.section != SHN_UNDEF && symbol.type == STT_FUNC;
            int kind = is_function ? kind_of_symbol(symbol.name) : -ENOENT;
            if (kind < 0 || !function_at(finder, symbol.address))
                continue;
            has_malloc |= endswith(symbol.name, "malloc");
            add_site(finder, symbol.address, kind);
            if (kind != SITE_FREE)
                visit(finder, symbol.address);
        }
    return has_malloc;
}

static bool fills_a_block(const Function *function) {
    for (size_t i = 0; function && function->name && i < ELEMENTSOF(functions_that_fill); i++)
        if (strstr(function->name, functions_that_fill[i]))
            return true;
    return false;
}

/* A library calls its own exported functions through its PLT. */
static uint64_t pass_plt(const Finder *finder, uint64_t target) {
    const Function *entry = function_at(finder, target);
    return entry && entry->source == FUNCTION_PLT ? inspected_symbol(finder->file, entry->name)
                                                  : target;
}

static void follow(Finder *finder, uint64_t address) {
    Instruction instruction = instruction_decode(elf_file_at(finder->file->elf, address));
    if (address == 0 || instruction.size == 0 || instruction.opcode == 0) /* zeros are padding */
        return;
    uint64_t next = address + instruction.size, target = next + instruction.immediate;
    Flow flow = instruction_flow(&instruction);
    if (flow == FLOW_RETURN)
        add_site(finder, address, SITE_RETURN);
    else if (flow == FLOW_JUMP && fills_a_block(function_at(finder, target)))
        add_site(finder, address, SITE_FILL);
    else if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
        visit(finder, pass_plt(finder, target));
    /* A call at the end of a function does not return, and anything may follow it. */
    const Function *function = flow == FLOW_CALL ? function_at(finder, address) : NULL;
    if (flow < FLOW_JUMP && (!function || next < function->start + function->size))
        visit(finder, next);
}

void allocator_find_sites(const InspectedFile *file, Buffer *sites) {
    Finder finder = {file, TABLE_OF(uint64_t, uint64_t), TABLE_OF_KEYS(uint64_t)};
    bool has_allocator = file->elf->machine == ARCH_ELF_MACHINE && file->elf->word_size == 8 &&
                         find_entries(&finder);
    for (size_t i = 0; has_allocator && i < MIN(finder.visited.count, MAX_INSTRUCTIONS); i++)
        follow(&finder, *(const uint64_t *)table_key(&finder.visited, i));
    for (size_t i = 0; has_allocator && i < MIN(finder.sites.count, ALLOCATOR_MAX_SITES); i++) {
        AllocatorSite site = {*(const uint64_t *)table_key(&finder.sites, i),
                              *(const uint64_t *)table_value(&finder.sites, i)};
        buffer_append(sites, &site, sizeof(site));
    }
    sites->failed |= finder.failed;
    table_clear(&finder.sites);
    table_clear(&finder.visited);
}
