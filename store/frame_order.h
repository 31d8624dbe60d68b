/* The order of the frames in a sealed segment, and which of them its totals count as one function.
 */
#pragma once

#include "base/frame.h"
#include "base/macro.h"

/* Orders frames by module and name, so that those of one function are neighbours. */
int frame_compare(const Frame *a, const Frame *b);
bool frames_are_one_function(const Frame *a, const Frame *b);
