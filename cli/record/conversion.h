/* A recording whose file's name asks for a flame graph or JFR. */
#pragma once

#include "cli/common/output.h"

bool conversion_is_wanted(const char *path);

/* The output's draft holds the snapshot, and stays if that cannot be converted. */
int conversion_commit(Output *output, Error *error);
