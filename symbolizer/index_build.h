/* Makes the index of an ELF file. This is the code that must run without privileges. */
#pragma once

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/index.h"

/* Whether `debug` was split from `file`, going by the build ID or else the link's checksum. */
bool index_debug_file_matches(const ElfFile *file, const ElfFile *debug);

/* Writes the index to the empty file `out_fd`. `debug` may be NULL. */
int index_build(const ElfFile *file, const ElfFile *debug, IndexDepth depth, int out_fd);
