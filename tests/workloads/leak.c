/* usage: leak pages|huge MEGABYTES   Touches that much in leak_pages(), and a tenth in
 * use_briefly(). leak blocks ROUNDS          Allocates in every way, and frees all but what
 * keep_*() get. leak serve                  The same with a thousand rounds for each line of stdin.
 *
 * The last two print "FUNCTION BYTES" of what each function has asked for. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define MEGABYTE (1L << 20)
#define HUGE_PAGE (2 * MEGABYTE)

static long kept_malloc, kept_calloc, kept_realloc, kept_aligned, churned;
static void *volatile sink;

FRAME static void leak_pages(long megabytes, int advice) {
    char *memory = aligned_alloc(HUGE_PAGE, megabytes * MEGABYTE);
    madvise(memory, megabytes * MEGABYTE, advice);
    sink = memset(memory, 1, megabytes * MEGABYTE);
}

FRAME static void use_briefly(long megabytes) {
    char *memory = mmap(NULL, megabytes * MEGABYTE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sink = memset(memory, 1, megabytes * MEGABYTE);
    munmap(memory, megabytes * MEGABYTE);
    NO_TAIL_CALL();
}

FRAME static void keep_malloc(void) {
    sink = malloc(100);
    kept_malloc += 100;
}

FRAME static void keep_calloc(void) {
    sink = calloc(10, 300);
    kept_calloc += 3000;
}

FRAME static void *grow_first(void) {
    return sink = malloc(40);
}

FRAME static void keep_realloc(void) {
    sink = realloc(grow_first(), 700);
    kept_realloc += 700;
}

FRAME static void keep_aligned(void) {
    void *block;
    if (posix_memalign(&block, 64, 200) == 0)
        sink = block;
    sink = aligned_alloc(64, 256);
    kept_aligned += 456;
}

FRAME static void churn(void) {
    for (long size = 100; size <= 100000; size *= 10) {
        free(sink = malloc(size));
        churned += size;
    }
}

static void allocate(long rounds) {
    for (long i = 0; i < rounds; i++) {
        keep_malloc();
        keep_calloc();
        keep_realloc();
        keep_aligned();
        churn();
    }
}

int main(int argc, char **argv) {
    long amount = argc > 2 ? NUMBER(argv[2]) : 0;
    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "pages") == 0 || strcmp(argv[1], "huge") == 0) {
        leak_pages(amount, argv[1][0] == 'h' ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        use_briefly(amount / 10);
        return 0;
    }
    allocate(amount);
    while (strcmp(argv[1], "serve") == 0 && getchar() == '\n') {
        allocate(1000);
        puts("done");
        fflush(stdout);
    }
    printf("keep_malloc %ld\nkeep_calloc %ld\nkeep_realloc %ld\nkeep_aligned %ld\nchurn %ld\n",
           kept_malloc, kept_calloc, kept_realloc, kept_aligned, churned);
    return 0;
}
