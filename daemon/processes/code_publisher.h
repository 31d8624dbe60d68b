/* Gives BPF the rules that a handed-over walk needed, so that the next one there needs no
 * hand-over. bpf/code_map.h has the layout. */
#pragma once

#include "daemon/kernel/programs.h"
#include "daemon/processes/process.h"

typedef struct CodePublisher CodePublisher;

int code_publisher_new(const Programs *programs, CodePublisher **ret);
void code_publisher_free(CodePublisher *publisher);

/* Loads the rules around the native frames among `words`, and publishes the process's mappings.
 * `task` is the sample's. Whatever fails here costs only more hand-overs. */
void code_publisher_publish(CodePublisher *publisher, Process *process,
                            const struct task_identity *task, const __u64 *words, size_t count);

void code_publisher_withdraw(CodePublisher *publisher, Process *process);
