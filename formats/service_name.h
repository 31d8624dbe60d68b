/* The service that a profile server files a sample under. It stays the same across restarts. */
#pragma once

#include "store/record.h"

/* Stands for the services beyond a limit. */
#define SERVICE_OTHER "[other]"

typedef struct ServiceName {
    char text[256];
} ServiceName;

/* The pod's workload, or else the unit, or else the app. */
ServiceName service_name_of(const Sample *sample);

/* Never empty. It is "kernel" for a kernel thread, or without a process. */
const char *service_app_of(const ProcessInfo *process);
