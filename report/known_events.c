#include "report/known_events.h"

#include "query/selection.h"

const KnownEvent known_events[] = {
    {{"cpu", "nanoseconds", SHAPE_POINT}, "Time on a CPU"},
    {{"off-cpu", "nanoseconds", SHAPE_INTERVAL},
     "Time blocked or waiting for a CPU",
     {"state", "idle"}},
    {{EVENT_WALL, "nanoseconds", SHAPE_INTERVAL}, "cpu and off-cpu together", {"state", "idle"}},
    {{"lock", "nanoseconds", SHAPE_INTERVAL}, "Time waiting for contended locks"},
    {{"wakeup", "nanoseconds", SHAPE_INTERVAL},
     "Waits, with who ended them",
     {"waker_app", "waker_thread"}},
    {{"run", "nanoseconds", SHAPE_INTERVAL}, "Exact time on a CPU, without stacks"},
    {{"disk", "bytes", SHAPE_POINT}, "Disk requests and their latency", {"operation", "device"}},
    {{"fault", "faults", SHAPE_POINT}, "Hard page faults", {"file"}},
    {{"growth", "bytes", SHAPE_POINT}, "Anonymous memory, when first used"},
    {{"malloc", "bytes", SHAPE_POINT}, "malloc and its kin; only in record", {"freed"}},
    {{"call", "count", SHAPE_POINT}, "Calls; only in record -e call:NAME", {"function"}},
    {{"alloc", "bytes", SHAPE_POINT}, "Java heap allocation", {"class"}},
    {{"heap", "bytes", SHAPE_GAUGE}, "A JVM's heap, from 'retroprof heap'", {"class"}},
    {{NULL}},
};

const KnownEvent *known_event_find(const char *name) {
    for (const KnownEvent *event = known_events; event->type.name; event++)
        if (streq(name, event->type.name))
            return event;
    return NULL;
}

bool known_event_has_label(const KnownEvent *event, const char *label) {
    for (size_t i = 0; event && event->labels[i]; i++)
        if (streq(label, event->labels[i]))
            return true;
    return false;
}

const KnownEvent *known_event_with_label(const char *label) {
    for (const KnownEvent *event = known_events; event->type.name; event++)
        if (known_event_has_label(event, label))
            return event;
    return NULL;
}
