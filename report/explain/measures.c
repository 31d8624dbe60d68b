#include "report/explain/measures.h"

#include <stdio.h>

#include "report/numbers.h"

#define ONE ((double)NSEC_PER_SEC)
#define MEGABYTE ((double)MIB)

/* clang-format off */
static const Measure measures[] = {
    {"cpu", NULL, ROLE_CAUSE, false, 0.1 * ONE, 1.3, ONE, "used", " CPUs"},
    {"lock", NULL, ROLE_CAUSE, false, 0.5 * ONE, 2, 2 * ONE, "had", " threads waiting for locks"},
    {"disk", "write", ROLE_CAUSE, false, 5 * MEGABYTE, 2, 30 * MEGABYTE, "wrote", " a second to disk"},
    {"disk", NULL, ROLE_CAUSE, false, 5 * MEGABYTE, 2, 30 * MEGABYTE, "read", " a second from disk"},
    {"fault", NULL, ROLE_CAUSE, false, 100, 2, 2000, "took", " hard page faults a second"},
    {"cgroup.cpu.throttled", NULL, ROLE_CAUSE, true, 0.05 * ONE, 2, 0.3 * ONE,
     "was throttled by its CPU quota for", " of the time, summed over CPUs"},
    {"jvm.gc.pause", NULL, ROLE_CAUSE, true, 0.05 * ONE, 2, 0.1 * ONE,
     "was stopped by garbage collection for", " of the time"},
    {"host.cpu.steal", NULL, ROLE_CAUSE, false, 0.2 * ONE, 2, ONE, "lost", " CPUs to its hypervisor"},

    {"off-cpu", "runnable", ROLE_SYMPTOM, false, 0.5 * ONE, 2, 3 * ONE,
     "had", " threads waiting for a CPU"},
    {"off-cpu", "uninterruptible", ROLE_SYMPTOM, false, 0.5 * ONE, 2, 2 * ONE,
     "had", " threads waiting in the kernel, as for a disk"},
    {"off-cpu", NULL, ROLE_SYMPTOM, false, 2 * ONE, 2, 4 * ONE, "had", " threads held up in their work"},
    {"alloc", NULL, ROLE_SYMPTOM, false, 50 * MEGABYTE, 2, 2000 * MEGABYTE, "allocated", " a second"},
    {"malloc", NULL, ROLE_SYMPTOM, false, 50 * MEGABYTE, 2, 2000 * MEGABYTE, "allocated", " a second"},
    {"jvm.safepoint.time", NULL, ROLE_SYMPTOM, true, 0.05 * ONE, 2, 0.3 * ONE,
     "was stopped by its JVM for", " of the time"},
    {"host.cpu.user", NULL, ROLE_SYMPTOM, false, 0.5 * ONE, 1.5, 20 * ONE, "spent", " CPUs in programs"},
    {"host.cpu.system", NULL, ROLE_SYMPTOM, false, 0.5 * ONE, 1.5, 20 * ONE, "spent", " CPUs in the kernel"},
    {"host.pressure.cpu", NULL, ROLE_SYMPTOM, true, 0.2 * ONE, 2, 10 * ONE,
     "had tasks waiting for a CPU for", " of the time"},
    {"host.pressure.io", NULL, ROLE_SYMPTOM, true, 0.2 * ONE, 2, 5 * ONE,
     "had tasks waiting for I/O for", " of the time"},
    {"host.pressure.memory", NULL, ROLE_SYMPTOM, true, 0.05 * ONE, 2, ONE,
     "had tasks waiting for memory for", " of the time"},

    {"growth", NULL, ROLE_ECHO, false, 5 * MEGABYTE, 3, 1000 * MEGABYTE, "touched", " of new memory a second"},
    {"host.cpu.iowait", NULL, ROLE_ECHO, false, 0.3 * ONE, 2, 10 * ONE, "had", " CPUs idle while waiting for I/O"},
    {"host.cpu.idle", NULL, ROLE_ECHO, false, INFINITY, 2, ONE, "had", " CPUs idle"},
    {"run", NULL, ROLE_SYMPTOM, false, 0.1 * ONE, 1.3, 2 * ONE, "ran on", " CPUs"},
    {"wakeup", NULL, ROLE_ECHO, false, 4 * ONE, 2, 100 * ONE, "had", " threads waiting to be woken"},
};
/* clang-format on */

Measure measure_of(const char *event, const char *facet, const char *unit) {
    for (const Measure *measure = measures; measure < measures + ELEMENTSOF(measures); measure++)
        if (streq(measure->event, event) && (!measure->facet || streq(measure->facet, facet)))
            return *measure;
    double least = streq(unit, "nanoseconds") ? 0.1 * ONE : streq(unit, "bytes") ? MEGABYTE : 1;
    return (Measure){event, NULL, ROLE_SYMPTOM, false, least, 2, 100 * least};
}

UnitText measure_format(const Measure *measure, const char *unit, double rate) {
    if (streq(unit, "bytes"))
        return format_size(scale_by(1, rate));
    UnitText text;
    double number = streq(unit, "nanoseconds") ? rate / ONE : rate;
    if (measure->is_share)
        (void)snprintf(text.text, sizeof(text.text), "%.0f%%", 100 * number);
    else if (number >= 100 || number < 0.005)
        text = format_count(scale_by(1, number));
    else
        (void)snprintf(text.text, sizeof(text.text), "%.*f", number < 1 ? 2 : 1, number);
    return text;
}
