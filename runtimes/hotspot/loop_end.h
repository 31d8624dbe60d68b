/* Recognises the end of a compiled loop: a poll for safepoints, and soon after it a jump back. */
#pragma once

#include "base/macro.h"

#define LOOP_END_MAX_SIZE 32
/* A loop that is longer than this gains nothing from a few bytes more. */
#define LOOP_MAX_SIZE 4096

/* The bytes up to the end of the jump, or 0 if `text` starts with no such thing. */
size_t loop_end_size(const uint8_t text[static LOOP_END_MAX_SIZE]);
