/* For LD_PRELOAD: makes a program believe that CPUS are online, to see how it sizes things. */
#include <dlfcn.h>
#include <unistd.h>

#ifndef CPUS
#define CPUS 16
#endif

long sysconf(int name) {
    long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_NPROCESSORS_ONLN ? CPUS : real(name);
}
