/* usage: print_rules_arm64 FILE
 *
 * Reads a hex address per line. Prints the name of its function, a tab, and its rule: a word, or
 * the CFA and the places of the return address and x29, written as readelf would. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "symbolizer/index_build.h"
#include "symbolizer/worker/file_view.h"

static void print_slot(struct unwind_row row, int slot) {
    if (slot == UNWIND_SLOT_UNCHANGED || slot == UNWIND_SLOT_LOST)
        printf(" %s", slot == UNWIND_SLOT_LOST ? "lost" : "u");
    else
        printf(" c-%d",
               8 * (slot < UNWIND_SLOT_BELOW_BASE ? slot
                                                  : (int)row.offset + UNWIND_SLOT_AT_BASE - slot));
}

static void print_row(struct unwind_row row) {
    static const char *const words[] = {
        [UNWIND_NO_RULE] = "none",      [UNWIND_SIGNAL] = "signal",
        [UNWIND_ENTRY] = "entry",       [UNWIND_UNSUPPORTED] = "unsupported",
        [UNWIND_SWITCH] = "switch",     [UNWIND_GO_AWAY] = "away",
        [UNWIND_GO_CALLS_C] = "calls-c"};
    if (row.kind < ELEMENTSOF(words) && words[row.kind]) {
        puts(words[row.kind]);
        return;
    }
    if (row.base == UNWIND_SP)
        printf("sp+%d", (int)row.offset * 8);
    else
        printf("x%d+%d", (int)row.base, (int)row.offset * 8);
    if (row.kind == UNWIND_IN_REGISTER)
        printf(" x%d", (int)row.link_slot);
    else
        print_slot(row, row.link_slot);
    print_slot(row, row.fp_slot);
    putchar('\n');
}

int main(int argc, char **argv) {
    CLEANUP(closep) int in = open(argv[1], O_RDONLY), out = memfd_create("index", 0);
    CLEANUP(file_view_close) Cursor bytes = {0};
    CLEANUP(elf_file_clear) ElfFile file = {0};
    CLEANUP(index_freep) Index *index = NULL;
    if (file_view_open(in, &bytes) < 0 || elf_file_parse(&file, bytes) < 0 ||
        index_build(&file, NULL, INDEX_EVERYTHING, NULL, out) < 0 || index_open(out, &index) < 0)
        return EXIT_FAILURE;
    for (char word[32]; scanf("%31s", word) == 1;) {
        uint64_t address = strtoull(word, NULL, 16);
        printf("%s\t", index_function(index, address).name ?: "");
        print_row(index_row(index, address));
    }
    return EXIT_SUCCESS;
}
