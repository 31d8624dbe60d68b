/* Makes a sum (store/sum.h). It works from the files alone, so it runs on any thread. */
#pragma once

#include "store/listing.h"
#include "store/seal.h"

/* `inputs` are neighbours: sealed files, as level 0, or sums of one level. `output` is an empty
 * file. Fails as seal_file() does, and `*ret_input` is then the index of the input at hand. */
int sum_write(int folder_fd, const SumFiles *inputs, int output, const SealOptions *options,
              size_t *ret_input);
