/* One sample of a real process, with all that its walk and its names looked at, so that they can be
 * worked out again without that process, its runtime or its kernel. */
#pragma once

#include "runtimes/registry.h"

/* What an index said of one address. */
typedef struct Place {
    uint64_t address;
    struct walk_code code;
    Frame frame;
} Place;

typedef struct SavedSample {
    struct walk_position position;
    uint32_t pid, tid;
    uint64_t thread_pointer;
    unsigned runtime;
    RuntimeFile file;
    ARRAY(Place) places;
    int memory_fd; /* reads as /proc/PID/mem does */

    /* Only while the process lives. Returns whether the address is mapped. */
    bool (*look_up)(uint64_t address, Place *ret);
    /* If not NULL, the runtime's instance is kept here from one stack to the next. */
    Instance **lasting_instance;
} SavedSample;

/* The file is a run of records, each of which starts with one of these. */
enum {
    SAVED_THREAD = 'T',
    SAVED_RUNTIME = 'R',
    SAVED_PLACE = 'P',
    SAVED_MEMORY = 'M',
};

void saved_sample_write_memory(Buffer *out, uint64_t address, const void *bytes, size_t size);
/* All but its memory. */
void saved_sample_write(const SavedSample *sample, Buffer *out);
/* Borrows `bytes`. */
int saved_sample_read(Cursor bytes, SavedSample *ret);

/* Prints the thread's name, and then the stack from its outermost frame on, a line each. */
int saved_sample_print(SavedSample *sample, FILE *out);
/* The same into a text, which the caller frees. */
int saved_sample_text(SavedSample *sample, char **ret);
