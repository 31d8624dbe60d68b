/* usage: maze MILLISECONDS
 * Takes a new path through two functions every time, so that each sample adds many nodes to a tree
 * of stacks. */
#include <stdlib.h>

#include "workload.h"

#define DEPTH 60

static void turn_left(uint64_t path, int depth);
static void turn_right(uint64_t path, int depth);

#define GO_ON(path, depth)                                               \
    do {                                                                 \
        if ((depth) > 0)                                                 \
            ((path)&1 ? turn_left : turn_right)((path) >> 1, (depth)-1); \
        else                                                             \
            for (unsigned i = 0; i < 20000; i++)                         \
                __asm__ volatile("");                                    \
        NO_TAIL_CALL();                                                  \
    } while (0)

FRAME static void turn_left(uint64_t path, int depth) {
    GO_ON(path, depth);
}

FRAME static void turn_right(uint64_t path, int depth) {
    GO_ON(path, depth);
}

int main(int argc, char **argv) {
    int64_t end = argc == 2 ? NUMBER(argv[1]) * 1000 : 0;
    for (uint64_t round = 1; thread_cpu_microseconds() < end; round++)
        turn_left(round * 0x9e3779b97f4a7c15 >> 4, DEPTH);
    return 0;
}
