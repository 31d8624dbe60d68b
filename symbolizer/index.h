/* A flat index of one ELF file: its symbols and unwind rules, or else its lines. A worker without
 * privileges wrote it, so every read is bounds-checked. It is immutable, and any thread may read
 * it. Addresses are the file's own ELF virtual addresses. */
#pragma once

#include "arch/unwind_row.h"
#include "base/cursor.h"
#include "base/frame.h"

typedef struct Index Index;

/* How much an index holds. */
typedef enum IndexDepth {
    INDEX_EVERYTHING,
    INDEX_NAMES,    /* from this file alone, and no unwind rules */
    INDEX_BUILD_ID, /* and nothing else */
    INDEX_LINES,    /* source lines and inlined functions, which none of the others has */
} IndexDepth;

/* Maps the index in `fd`, which the caller may then close. */
int index_open(int fd, Index **ret);
void index_free(Index *index);
DEFINE_CLEANUP(Index *, index_free)

size_t index_size(const Index *index);
/* Whether it has no disk behind it, so that the kernel cannot reclaim its pages. */
bool index_is_in_memory(const Index *index);

/* Gives back the pages that look-ups made resident. Pointers stay valid. */
void index_release_pages(const Index *index);

/* Lower-case hex, or NULL. */
const char *index_build_id(const Index *index);

/* The address that an executable mapping of `size` bytes from `file_offset` starts at. */
int index_mapping_address(const Index *index, uint64_t file_offset, uint64_t size, uint64_t *ret);

/* Where the code at `address` lies in the file, which is what a uprobe takes. */
int index_file_offset(const Index *index, uint64_t address, uint64_t *ret);

typedef struct IndexFunction {
    const char *name; /* ready to show, valid as long as the index; NULL without a symbol */
    uint64_t start;   /* the address asked for, where not even the function's bounds are known */
    FrameRole role;
    bool is_entry; /* each call of that name comes to `start` once */
} IndexFunction;

IndexFunction index_function(const Index *index, uint64_t address);
/* With and without names. */
size_t index_function_count(const Index *index);
IndexFunction index_function_at(const Index *index, size_t number);

/* How many bytes an index of the file's lines would be made from; 0 if it has none. */
uint64_t index_lines_size(const Index *index);

typedef struct IndexLine {
    uint32_t scope; /* 0 where nothing is known */
    uint32_t line;
} IndexLine;

/* The function, inlined or not, that a line is part of. Texts may be NULL. */
typedef struct SourceScope {
    const char *name; /* only of an inlined one */
    const char *file;
    uint32_t start_line;
    IndexLine call; /* where it is inlined, in a scope with a lower number; or zeros */
} SourceScope;

/* These two are for an index of lines. */
IndexLine index_line(const Index *index, uint64_t address);
SourceScope index_scope(const Index *index, uint32_t scope);

/* What the inspector found; see inspection.h. */
Cursor index_facts(const Index *index);
/* See allocator_site.h. */
Cursor index_allocator_sites(const Index *index);

/* How many granules, from `*ret_first` on, may have rules. */
size_t index_granules(const Index *index, uint64_t *ret_first);
/* A granule's rows, at most UNWIND_GRANULE_SIZE of them. None means UNWIND_NO_RULE throughout. */
size_t index_granule_rows(const Index *index, uint64_t granule, const struct unwind_row **ret);
/* The row in force at `address`. */
struct unwind_row index_row(const Index *index, uint64_t address);
