/* Traces a finding to the program's own function, from its stacks then and in its baseline. */
#pragma once

#include "report/explain/finding.h"

int culprit_trace(Finding *finding, Error *error);
