/* The function that the recorder sets its uprobe on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It does nothing. The probe reads its arguments. `caller` is alike for calls from one place. Where
 * it is 0, the probe makes do with the hook's `frame`. */
__attribute__((visibility("protected"))) void
retroprof_count_call(const char *method, uintptr_t caller, const void *frame);

bool probe_is_set(void);
