/* For each number on stdin, calls counted() that often: three times in four from often(), and else
 * from seldom(). Answers with the nanoseconds that it took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../workload.h"

static volatile long sink;

FRAME void counted(long value) {
    sink += value;
}

FRAME static void often(long value) {
    counted(value);
    NO_TAIL_CALL();
}

FRAME static void seldom(long value) {
    counted(-value);
    NO_TAIL_CALL();
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(void) {
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        long start = now();
        for (long i = NUMBER(line); i > 0; i--)
            (i % 4 ? often : seldom)(i);
        printf("%ld\n", now() - start);
        fflush(stdout);
    }
    return 0;
}
