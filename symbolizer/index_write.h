/* Writes what was learnt of an ELF file in the form of index_format.h. */
#pragma once

#include "symbolizer/elf/functions.h"
#include "symbolizer/unwind/rules.h"

typedef struct IndexContent {
    Functions functions; /* settled */
    Buffer facts, allocator_sites;
    RuleTable rule_table;
    uint64_t lines_size;
} IndexContent;

/* `out_fd` is an empty file. Frees the rule table early, to leave room for the names. */
int index_write(const ElfFile *file, IndexContent *content, int out_fd);
