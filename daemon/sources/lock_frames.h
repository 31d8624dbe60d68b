/* Tells a wait for a contended lock from any other wait in futex(), by the frames of its stack. */
#pragma once

#include "store/record.h"

bool stack_waits_for_lock(Frame *const *stack, size_t depth);
/* For such a stack: whether the call has a time limit, after which it goes on without the lock. */
bool stack_may_give_up_lock(Frame *const *stack, size_t depth);
