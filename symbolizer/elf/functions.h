/* Gathers what each source knows of a file's functions, and settles on one name an address. */
#pragma once

#include "base/buffer.h"
#include "base/frame.h"
#include "symbolizer/elf/elf_symbols.h"

/* Of several functions at one address, the first in this order wins. */
typedef enum FunctionSource {
    FUNCTION_GO,       /* the name is ready to show */
    FUNCTION_PLT,      /* the name is the symbol that the entry leads to */
    FUNCTION_EXPORTED, /* a symbol, as are the next four */
    FUNCTION_LOCAL,
    FUNCTION_SUPERSEDED,
    FUNCTION_RESOLVER, /* chooses the code of an indirect function, and may have a truer name */
    FUNCTION_LABEL,    /* has no size of its own: it ends where another function starts */
    FUNCTION_NAMELESS,
} FunctionSource;

typedef struct Function {
    uint64_t start;
    const char *name; /* borrowed */
    uint32_t size;
    FunctionSource source : 8;
    FrameRole role : 8;
} Function;

/* A zeroed one is empty. Running out of memory is sticky. */
typedef struct Functions {
    ARRAY(Function) list;
    bool failed;
} Functions;

void functions_clear(Functions *functions);

void functions_add(Functions *functions, uint64_t start, uint64_t size, const char *name,
                   FunctionSource source);
/* Adds `symbol` of `file` if it stands for code. */
void functions_add_symbol(Functions *functions, const ElfFile *file, const ElfSymbol *symbol);

/* Leaves the functions sorted and apart from each other. */
void functions_settle(Functions *functions);
/* Adds `others` to settled functions, and settles them again. */
void functions_merge(Functions *functions, Functions *others);
/* Once settled: the first function that ends after `address`, or NULL. */
const Function *functions_find(const Functions *functions, uint64_t address);

/* Appends the name to show. The function must have one. */
void function_append_name(const Function *function, Buffer *out);
/* Whether calls of that name begin here. They do not in a piece that the compiler split off. */
bool function_is_entry(const Function *function);
