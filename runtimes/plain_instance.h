/* The instance of an interpreter that BPF captures and names. It holds only the layout, with which
 * the daemon captures a thread that was already waiting, or walks past a JIT's code. */
#pragma once

#include "runtimes/runtime.h"

/* For RuntimeOps.attach. */
int plain_instance_attach(LayOutFunction *lay_out, const RuntimeTarget *target,
                          const RuntimeFile *file, Instance **ret, Error *error);
/* The same for a runtime that adds to what its lay_out() gave. */
int plain_instance_new(const RuntimeTarget *target, const CaptureLayout *layout, Instance **ret,
                       Error *error);
void plain_instance_refresh(Instance *instance, const RuntimeBatch *batch);
void plain_instance_free(Instance *instance);
