/* Compares a program before and after its restart: whether it is a new build, and which function
 * has become slower. More traffic makes all functions take more, so each is held against the rest.
 */
#pragma once

#include "report/explain/finding.h"

/* For a finding of CHANGE_RESTART, which may become CHANGE_DEPLOY and rank higher. */
int deploy_compare(Finding *finding, Error *error);
