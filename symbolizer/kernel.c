/* Kernel code is of two kinds. The listing has the kernel and its modules; it is replaced as a
 * whole when the modules change, and stays if the new one cannot be read. BPF programs and
 * trampolines come and go one at a time, and outlast a new listing.
 *
 * Both are sorted by address, and an address belongs to whichever starts nearer below it.
 * Whatever frees or moves a frame raises `version`, since callers keep pointers to frames. */
#include "symbolizer/kernel.h"

#include <limits.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/table.h"
#include "base/units.h"
#include "symbolizer/symbol_name.h"

/* kallsyms gives no sizes. An address further than this from a symbol belongs to unlisted code. */
#define FUNCTION_MAX_SIZE (64 * KIB)
#define TRAMPOLINE_MAX_SIZE (4 * KIB)
#define PROGRAMS_MAX 65536

typedef struct __attribute__((packed)) Symbol {
    uint64_t address;
    uint32_t name; /* an offset into `names`; an empty name marks the end of some code */
} Symbol;

/* kallsyms lists a module's symbols together, so its name is kept once, before theirs. */
typedef struct Listing {
    ARRAY(Symbol) symbols;
    ARRAY(uint32_t) modules; /* offsets into `names`, rising */
    Buffer names;
} Listing;

/* Code that comes and goes by itself: a BPF program or a trampoline. */
typedef struct Program {
    uint64_t address, size;
    Frame frame; /* owns its name */
} Program;

struct KernelSymbols {
    char *path;
    Listing listing;
    ARRAY(Program) programs; /* sorted */
    Table frames;            /* a symbol's index -> Frame *, made when first asked for */
    uint64_t modules_hash, version;
};

static void listing_clear(Listing *listing) {
    array_clear(&listing->symbols);
    array_clear(&listing->modules);
    buffer_clear(&listing->names);
}

static const char *listing_text(const Listing *listing, uint32_t offset) {
    return (const char *)listing->names.bytes.items + offset;
}

static int listing_add(Listing *listing, uint64_t address, const char *name, const char *module) {
    size_t modules = listing->modules.count;
    if (modules == 0 ||
        !streq(module, listing_text(listing, listing->modules.items[modules - 1]))) {
        if (ARRAY_PUSH(&listing->modules, listing->names.bytes.count) < 0)
            return -ENOMEM;
        buffer_append(&listing->names, module, strlen(module) + 1);
    }
    Symbol symbol = {address, listing->names.bytes.count};
    buffer_append(&listing->names, name, symbol_name_stem(name));
    buffer_u8(&listing->names, 0);
    return listing->names.failed ? -ENOMEM : ARRAY_PUSH(&listing->symbols, symbol);
}

static const char *listing_module(const Listing *listing, const Symbol *symbol) {
    size_t i = listing->modules.count - 1;
    while (listing->modules.items[i] > symbol->name)
        i--;
    return listing_text(listing, listing->modules.items[i]);
}

/* Of aliases, a function beats a section's marker, and the native system call the others. */
static int alias_rank(const char *name) {
    if (isempty(name))
        return 3;
    if (startswith(name, "__ia32_") || startswith(name, "__do_sys_"))
        return 2;
    return endswith(name, "text") || endswith(name, "_start") || endswith(name, "_end");
}

static int compare_symbols(const void *left, const void *right, void *listing) {
    const Symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    int a_rank = alias_rank(listing_text(listing, a->name));
    int b_rank = alias_rank(listing_text(listing, b->name));
    /* The best comes last, where a search ends. */
    return COMPARE(b_rank, a_rank) ?: COMPARE(b->name, a->name);
}

/* The number of programs that start at or below `address`. */
static size_t programs_up_to(const KernelSymbols *symbols, uint64_t address) {
    return COUNT_LEADING(i, symbols->programs.count, symbols->programs.items[i].address <= address);
}

/* The last that starts at or below `address`, or NULL. */
static Program *nearest_program(const KernelSymbols *symbols, uint64_t address) {
    size_t count = programs_up_to(symbols, address);
    return count > 0 && symbols->programs.items ? &symbols->programs.items[count - 1] : NULL;
}

static void remove_program(KernelSymbols *symbols, Program *program) {
    free((char *)program->frame.name);
    const Program *last = symbols->programs.items + --symbols->programs.count;
    memmove(program, program + 1, (last - program) * sizeof(*program));
}

/* Of those that start from `first` to `last`. */
static void remove_programs(KernelSymbols *symbols, uint64_t first, uint64_t last) {
    symbols->version++;
    for (Program *program; (program = nearest_program(symbols, last)) && program->address >= first;)
        remove_program(symbols, program);
}

static int add_program(KernelSymbols *symbols, uint64_t address, uint64_t size, const char *name) {
    symbols->version++;
    if (symbols->programs.count == PROGRAMS_MAX)
        return -ENOSPC;
    size_t place = programs_up_to(symbols, address);
    const char *module = startswith(name, "bpf_") ? "bpf" : "kernel";
    Program program = {
        address, size ?: 1, {.name = strdup(name), .module = module, .kind = FRAME_KERNEL}};
    if (!program.frame.name || ARRAY_PUSH(&symbols->programs, program) < 0) {
        free((char *)program.frame.name);
        return -ENOMEM;
    }
    for (size_t i = symbols->programs.count - 1; i > place; i--)
        symbols->programs.items[i] = symbols->programs.items[i - 1];
    symbols->programs.items[place] = program;
    return 0;
}

int kernel_symbols_add(KernelSymbols *symbols, uint64_t address, uint64_t size, const char *name) {
    /* What lay there went unannounced. */
    remove_programs(symbols, address, address + (size ?: 1) - 1);
    return add_program(symbols, address, size, name);
}

void kernel_symbols_remove(KernelSymbols *symbols, uint64_t address) {
    remove_programs(symbols, address, address);
}

void kernel_symbols_size_programs(KernelSymbols *symbols, KernelProgramSize *size_of,
                                  const void *context) {
    symbols->version++;
    ARRAY_FOREACH(program, &symbols->programs)
        if (startswith(program->frame.name, KERNEL_PROGRAM_PREFIX))
            program->size = size_of(context, program->address, program->frame.name);
}

/* "ffffffffc0a01000 t ext4_sync_file\t[ext4]" */
static int read_line(KernelSymbols *symbols, Listing *listing, char *line) {
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    const char *type = strtok_r(rest, " ", &rest), *name = strtok_r(NULL, " \t\r\n", &rest);
    const char *module = strtok_r(NULL, "[] \t\r\n", &rest) ?: "kernel";
    /* Every function may have such a prefix symbol, for the padding before it. */
    if (address == 0 || !name || !strchr("tTwW", *type) || startswith(name, "__pfx_") ||
        startswith(name, "__cfi_"))
        return 0;
    if (streq(module, "bpf")) {
        const Program *known = nearest_program(symbols, address);
        bool is_program = startswith(name, KERNEL_PROGRAM_PREFIX);
        if (!known || known->address != address)
            add_program(symbols, address, is_program ? FUNCTION_MAX_SIZE : TRAMPOLINE_MAX_SIZE,
                        name);
        return 0;
    }
    bool ends_code = streq(name, "_etext") || streq(name, "_einittext");
    return listing_add(listing, address, ends_code ? "" : name, module);
}

static void drop_listing(KernelSymbols *symbols) {
    symbols->version++;
    for (size_t i = 0; i < symbols->frames.count; i++)
        free(*(Frame **)table_value(&symbols->frames, i));
    table_clear(&symbols->frames);
    listing_clear(&symbols->listing);
}

static int read_listing(KernelSymbols *symbols) {
    CLEANUP(fclosep) FILE *file = fopen(symbols->path, "re");
    if (!file)
        return negative_errno();
    CLEANUP(listing_clear) Listing listing = {0};
    for (char line[FRAME_NAME_MAX]; fgets(line, sizeof(line), file);) {
        int r = read_line(symbols, &listing, line);
        if (r < 0)
            return r;
    }
    if (listing.symbols.count > 0)
        qsort_r(listing.symbols.items, listing.symbols.count, sizeof(Symbol), compare_symbols,
                &listing);
    drop_listing(symbols);
    symbols->listing = listing;
    listing = (Listing){0};
    return 0;
}

/* Of the names and addresses in the `modules` beside kallsyms; the use counts keep changing. */
static uint64_t hash_modules(const char *kallsyms_path) {
    const char *slash = strrchr(kallsyms_path, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*smodules", slash ? (int)(slash + 1 - kallsyms_path) : 0,
             kallsyms_path);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    uint64_t hash = 0;
    for (char line[4096]; file && fgets(line, sizeof(line), file);) {
        const char *address = strstr(line, " 0x");
        hash = XXH3_64bits_withSeed(line, strcspn(line, " "),
                                    hash + (address ? strtoull(address, NULL, 16) : 0));
    }
    return hash;
}

int kernel_symbols_load(const char *kallsyms_path, KernelSymbols **ret) {
    CLEANUP(kernel_symbols_freep) KernelSymbols *symbols = calloc(1, sizeof(*symbols));
    if (!symbols)
        return -ENOMEM;
    symbols->frames = TABLE_OF(size_t, Frame *);
    symbols->modules_hash = hash_modules(kallsyms_path);
    symbols->path = strdup(kallsyms_path);
    int r = symbols->path ? read_listing(symbols) : -ENOMEM;
    if (r < 0)
        return r;
    *ret = TAKE_PTR(symbols);
    return 0;
}

void kernel_symbols_free(KernelSymbols *symbols) {
    if (!symbols)
        return;
    drop_listing(symbols);
    ARRAY_FOREACH(program, &symbols->programs)
        free((char *)program->frame.name);
    array_clear(&symbols->programs);
    free(symbols->path);
    free(symbols);
}

bool kernel_symbols_hidden(const KernelSymbols *symbols) {
    return symbols->listing.symbols.count == 0;
}

int kernel_symbols_refresh(KernelSymbols *symbols) {
    uint64_t hash = hash_modules(symbols->path);
    int r = hash == symbols->modules_hash ? 0 : read_listing(symbols);
    if (r == 0)
        symbols->modules_hash = hash;
    return r;
}

static const Symbol *symbol_at(const Listing *listing, uint64_t address) {
    const Symbol *symbols = listing->symbols.items;
    size_t count = COUNT_LEADING(i, listing->symbols.count, symbols[i].address <= address);
    const Symbol *symbol = count > 0 ? &symbols[count - 1] : NULL;
    return symbol && address - symbol->address < FUNCTION_MAX_SIZE ? symbol : NULL;
}

Frame *kernel_symbols_frame(KernelSymbols *symbols, uint64_t address) {
    const Listing *listing = &symbols->listing;
    const Symbol *symbol = symbol_at(listing, address);
    Program *program = nearest_program(symbols, address);
    if (program && (!symbol || program->address >= symbol->address))
        return address - program->address < program->size ? &program->frame : NULL;
    if (!symbol || isempty(listing_text(listing, symbol->name)))
        return NULL;

    Frame **frame = table_ensure(&symbols->frames, &(size_t){symbol - listing->symbols.items});
    if (!frame || *frame)
        return frame ? *frame : NULL;
    *frame = malloc(sizeof(**frame));
    if (*frame)
        **frame = (Frame){.name = listing_text(listing, symbol->name),
                          .module = listing_module(listing, symbol),
                          .kind = FRAME_KERNEL};
    return *frame;
}

uint64_t kernel_symbols_version(const KernelSymbols *symbols) {
    return symbols->version;
}
