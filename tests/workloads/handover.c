/* usage: handover pipe      A child process writes to a pipe every 20 ms, and the parent reads.
 *        handover outside   The parent only reads, from stdin, until that ends.
 *        handover turns N [MILLISECONDS]
 *                           Two threads pass a byte N times on one CPU, beside one that computes.
 *
 * The first prints "read NANOSECONDS", and the last "THREAD NANOSECONDS" of each one's CPU clock
 * and "THREAD.switches COUNT". */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "own_time.h"

static int there[2], back[2];
static long rounds, busy_milliseconds;

FRAME static void produce(int fd) {
    for (int i = 0; i < 30; i++) {
        usleep(20000);
        if (write(fd, "x", 1) != 1)
            abort();
    }
}

FRAME static void consume(int fd) {
    char byte;
    OwnTime start = own_time();
    while (read(fd, &byte, 1) == 1)
        ;
    printf("read %ld\n", own_time_less(own_time(), start).blocked);
}

static void *pass_bytes(void *name) {
    pthread_setname_np(pthread_self(), name);
    char byte = 0;
    if (strcmp(name, "busy") == 0) {
        BURN(busy_milliseconds);
    } else {
        int is_first = strcmp(name, "ping") == 0;
        for (long i = 0; i < rounds; i++)
            if (is_first ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1
                         : read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
                abort();
    }
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%s %ld\n%s.switches %ld\n", (char *)name, thread_cpu_microseconds() * 1000,
           (char *)name, usage.ru_nvcsw + usage.ru_nivcsw);
    return NULL;
}

static void take_turns(void) {
    char *names[] = {"busy", "ping", "pong"};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        pthread_create(&threads[i], NULL, pass_bytes, names[i]);
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(sched_getcpu(), &cpus);
        if (i == 0)
            sched_setaffinity(0, sizeof(cpus), &cpus);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    if (argc < 2 || pipe(there) < 0 || pipe(back) < 0)
        return 2;
    rounds = argc > 2 ? NUMBER(argv[2]) : 0;
    busy_milliseconds = argc > 3 ? NUMBER(argv[3]) : 400;
    if (strcmp(argv[1], "turns") == 0) {
        take_turns();
    } else if (strcmp(argv[1], "outside") == 0) {
        consume(STDIN_FILENO);
    } else if (fork() == 0) {
        pthread_setname_np(pthread_self(), "producer");
        produce(there[1]);
    } else {
        close(there[1]);
        consume(there[0]);
        wait(NULL);
    }
    return 0;
}
