/* Waits in known places, and prints "FUNCTION NANOSECONDS" for the time that each was off its CPU,
 * and "FUNCTION.blocked NANOSECONDS" for the part in which it did not wait for one.
 *
 *   waits sleeps             one long sleep and many short ones, side by side
 *   waits locks              a mutex, a rwlock and a condition that are held up
 *   waits hidden             a futex wait whose stack cannot be read
 *   waits crowd              two threads that want the same CPU
 *   waits ping-pong ROUNDS   a byte goes back and forth between two threads on one CPU
 *   waits warm-ping-pong ROUNDS   the same, after napping until a line comes on stdin
 *   waits stuck THREADS      threads block until a line comes on stdin; it ends with stdin */
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "own_time.h"

#define HOLDS 10
#define HOLD_MICROSECONDS 60000

typedef struct Task {
    const char *name;
    void (*run)(void);
    pthread_t thread;
} Task;

#define TASK(function) \
    { #function, function, 0 }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static int released, there[2], back[2];
static long rounds;
static __thread OwnTime uncounted;

static void *run_task(void *argument) {
    Task *task = argument;
    OwnTime start = own_time();
    task->run();
    OwnTime spent = own_time_less(own_time_less(own_time(), start), uncounted);
    printf("%s %ld\n%s.blocked %ld\n", task->name, spent.off_cpu, task->name, spent.blocked);
    return NULL;
}

static void run_tasks(Task *tasks, int count) {
    for (int i = 0; i < count; i++)
        pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]);
    for (int i = 0; i < count; i++)
        pthread_join(tasks[i].thread, NULL);
}

FRAME static void sleep_long(void) {
    usleep(700000);
    NO_TAIL_CALL();
}

FRAME static void sleep_short(void) {
    for (int i = 0; i < 1500; i++)
        usleep(500);
}

static void meet(void) {
    OwnTime start = own_time();
    pthread_barrier_wait(&barrier);
    uncounted = own_time_less(uncounted, own_time_less(start, own_time()));
}

FRAME static void hold_locks(void) {
    for (int i = 0; i < HOLDS; i++) {
        pthread_mutex_lock(&mutex);
        pthread_rwlock_wrlock(&rwlock);
        meet();
        usleep(HOLD_MICROSECONDS);
        pthread_mutex_unlock(&mutex);
        usleep(HOLD_MICROSECONDS);
        pthread_rwlock_unlock(&rwlock);
        meet();
    }
    pthread_mutex_lock(&guard);
    released = 1;
    pthread_mutex_unlock(&guard);
    pthread_cond_signal(&condition);
}

FRAME static void wait_for_mutex(void) {
    for (int i = 0; i < HOLDS; i++) {
        meet();
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        meet();
    }
}

FRAME static void wait_for_rwlock(void) {
    for (int i = 0; i < HOLDS; i++) {
        meet();
        pthread_rwlock_rdlock(&rwlock);
        pthread_rwlock_unlock(&rwlock);
        meet();
    }
}

FRAME static void wait_for_condition(void) {
    pthread_mutex_lock(&guard);
    while (!released)
        pthread_cond_wait(&condition, &guard);
    pthread_mutex_unlock(&guard);
    NO_TAIL_CALL();
}

FRAME static void wait_without_stack(void) {
    struct timespec timeout = {.tv_nsec = 100000000};
    long number = SYS_futex, stack = 4096; /* nothing is mapped there */
#ifdef __aarch64__
    __asm__ volatile("mov x0, %1; mov x1, %2; mov x2, #0; mov x3, %3; mov x8, %0\n"
                     "mov x9, sp; mov sp, %4; svc #0; mov sp, x9"
                     :
                     : "r"(number), "r"(&released), "i"(FUTEX_WAIT), "r"(&timeout), "r"(stack)
                     : "x0", "x1", "x2", "x3", "x8", "x9", "memory");
#else
    register void *fourth __asm__("r10") = &timeout;
    __asm__ volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
                     : "+a"(number), "+b"(stack)
                     : "D"(&released), "S"(FUTEX_WAIT), "d"(0), "r"(fourth)
                     : "rcx", "r11", "memory");
#endif
}

FRAME static void compete(void) {
    BURN(300);
}

FRAME static void rival(void) {
    BURN(300);
}

FRAME static void nap(void) {
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 5) == 0)
        ;
}

FRAME static void ping(void) {
    char byte = 0;
    for (long i = 0; i < rounds; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            abort();
}

FRAME static void pong(void) {
    char byte;
    for (long i = 0; i < rounds; i++)
        if (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
            abort();
}

FRAME static void *stuck_on_mutex(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

FRAME static void *stuck_in_read(void *unused) {
    char byte;
    return read(there[0], &byte, 1) == 0 ? unused : NULL;
}

static void get_stuck(long count) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, &small, i == 0 ? stuck_on_mutex : stuck_in_read, NULL) != 0)
            abort();
    puts("stuck");
    getchar();
    pthread_mutex_unlock(&mutex);
    close(there[1]);
    puts("released");
    while (getchar() != EOF)
        ;
}

static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv) {
    setlinebuf(stdout);
    if (argc < 2 || pipe(there) < 0 || pipe(back) < 0)
        return 2;
    rounds = argc > 2 ? NUMBER(argv[2]) : 0;
    pthread_barrier_init(&barrier, NULL, 3);
    if (strcmp(argv[1], "sleeps") == 0) {
        run_tasks((Task[]){TASK(sleep_long), TASK(sleep_short)}, 2);
    } else if (strcmp(argv[1], "locks") == 0) {
        run_tasks((Task[]){TASK(hold_locks), TASK(wait_for_mutex), TASK(wait_for_rwlock),
                           TASK(wait_for_condition)},
                  4);
    } else if (strcmp(argv[1], "hidden") == 0) {
        wait_without_stack();
    } else if (strcmp(argv[1], "crowd") == 0) {
        stay_on_this_cpu();
        run_tasks((Task[]){TASK(compete), TASK(rival)}, 2);
    } else if (strstr(argv[1], "ping-pong")) {
        if (argv[1][0] == 'w')
            run_tasks((Task[]){TASK(nap)}, 1);
        stay_on_this_cpu();
        run_tasks((Task[]){TASK(ping), TASK(pong)}, 2);
    } else {
        get_stuck(rounds);
    }
    return 0;
}
