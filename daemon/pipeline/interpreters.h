/* The event loop's part in capturing interpreters (walk/capture.h): it gives BPF each process's
 * layout, learns names, and splices a sample's frames. None of that reads a process. */
#pragma once

#include "daemon/pipeline/process_notes.h"
#include "daemon/pipeline/raw_sample.h"
#include "daemon/processes/code_publisher.h"

typedef struct Interpreters Interpreters;

int interpreters_new(CodePublisher *publisher, ProcessNotes *notes, Interpreters **ret);
void interpreters_free(Interpreters *interpreters);

/* Adds the process's interpreter to what is to be published, or notes why it cannot. */
void interpreters_lay_out(Interpreters *interpreters, Process *process, DaemonWalk *walk);

void interpreters_learn_name(Interpreters *interpreters, const struct name_record *record);
/* Of the names, or 0 while it is too soon to forget the older ones. */
size_t interpreters_memory(const Interpreters *interpreters);
/* Drops the older names, and makes the rest the older ones. BPF sends again those that it meets. */
void interpreters_forget_older_names(Interpreters *interpreters);
/* What a capture of one of that user's processes starts its hashes from. */
uint64_t interpreters_seed(const Interpreters *interpreters, uint32_t uid);

typedef struct NamedStack {
    FrameList frames; /* innermost first */
    enum walk_status status;
    unsigned loop_runtime; /* whose frames with ROLE_LOOP it has, or RUNTIME_NONE */
} NamedStack;

/* Puts the sample's captured frames into its stack, where they last until a name is learnt or
 * the next call. Returns
 * how many have no name, or -ENOMEM. */
int interpreters_splice(Interpreters *interpreters, const RawSample *sample, NamedStack *stack);
