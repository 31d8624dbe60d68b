/* Prints how many of 100 pthread keys a capture of Perl reads right, for each C library that it
 * can take this one for. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "walk/walk.h"

static struct walk the_walk;
static int ends[2];

static struct walk *walk_get(walk_ref ref) {
    return &the_walk;
}

/* Through a pipe, so that a wrong address is an error. */
static bool walk_read_memory(walk_ref ref, __u64 address, void *out, __u32 size) {
    return write(ends[1], (const void *)address, size) == size && read(ends[0], out, size) == size;
}

#include "runtimes/perl/thread_key.h"

int main(void) {
    if (pipe(ends) < 0)
        return 1;
    the_walk.capture.thread_pointer = (__u64)pthread_self();
    int glibc = 0, musl = 0;
    for (__u64 value = 1; value <= 100; value++) {
        pthread_key_t key;
        if (pthread_key_create(&key, NULL) != 0 || pthread_setspecific(key, (void *)value) != 0)
            return 1;
        glibc += perl_glibc_specific(NULL, &the_walk, key) == value;
        musl += perl_musl_specific(NULL, &the_walk, key) == value;
    }
    printf("glibc %d\nmusl %d\n", glibc, musl);
    return 0;
}
