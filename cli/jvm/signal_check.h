/* SIGQUIT has a JVM start its attach listener. But it kills one that is starting or runs with -Xrs,
 * and has some others print every thread's stack into their own output. */
#pragma once

#include "cli/jvm/target.h"

/* Refuses unless the signal is safe, which it learns without disturbing the JVM. It forks, so no
 * thread may exist yet. */
int signal_check(const Target *target, Error *error);
