/* usage: convoy MILLISECONDS HOLD_MICROSECONDS
 *
 * Once a line comes on stdin, or that ends, six threads queue for one mutex in take_turn(), beside
 * a pool of twenty that only waits for work. Prints "waited NANOSECONDS", their sum. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

#define CONTENDERS 6
#define IDLERS 20

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static long hold_microseconds, deadline, waited;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

FRAME static void hold_ledger(void) {
    usleep(hold_microseconds);
    pthread_mutex_unlock(&ledger);
    NO_TAIL_CALL();
}

FRAME static void take_turn(void) {
    long start = now();
    pthread_mutex_lock(&ledger);
    waited += now() - start;
}

FRAME static void *contend(void *unused) {
    while (now() < deadline) {
        take_turn();
        hold_ledger();
        usleep(50); /* so that the others get their turn */
    }
    return unused;
}

FRAME static void *await_work(void *unused) {
    pthread_mutex_lock(&queue);
    while (pthread_cond_wait(&work, &queue) == 0)
        ;
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    pthread_t threads[IDLERS];
    for (int i = 0; i < IDLERS; i++)
        pthread_create(&threads[i], NULL, await_work, NULL);
    getchar();
    hold_microseconds = NUMBER(argv[2]);
    deadline = now() + NUMBER(argv[1]) * 1000000;
    for (int i = 0; i < CONTENDERS; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    for (int i = 0; i < CONTENDERS; i++)
        pthread_join(threads[i], NULL);
    printf("waited %ld\n", waited);
    return 0;
}
