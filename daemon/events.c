#include "daemon/events.h"

#include <strings.h>

#include "base/buffer.h"

#define WALL "wall"

static const EventType types[EVENT_COUNT] = {
    [EVENT_CPU] = {"cpu", "nanoseconds", SHAPE_POINT},
    [EVENT_OFF_CPU] = {"off-cpu", "nanoseconds", SHAPE_INTERVAL},
    [EVENT_LOCK] = {"lock", "nanoseconds", SHAPE_INTERVAL},
    [EVENT_DISK] = {"disk", "bytes", SHAPE_POINT},
    [EVENT_FAULT] = {"fault", "faults", SHAPE_POINT},
    [EVENT_ALLOC] = {"alloc", "bytes", SHAPE_POINT},
    [EVENT_WAKEUP] = {"wakeup", "nanoseconds", SHAPE_INTERVAL},
    [EVENT_RUN] = {"run", "nanoseconds", SHAPE_INTERVAL},
    [EVENT_GROWTH] = {"growth", "bytes", SHAPE_POINT},
    [EVENT_MALLOC] = {"malloc", "bytes", SHAPE_POINT},
    [EVENT_CALL] = {"call", "count", SHAPE_POINT},
    [EVENT_SAMPLED_WAITS] = {"sampled-waits", "nanoseconds", SHAPE_INTERVAL},
};

const EventType *event_type(enum event_id event) {
    return &types[event];
}

static bool is_name(const char *name, const char *typed, size_t length) {
    return strlen(name) == length && strncasecmp(typed, name, length) == 0;
}

static EventSet events_named(const char *name, size_t length) {
    for (size_t event = 0; event < EVENT_COUNT; event++)
        if (event != EVENT_CALL && is_name(types[event].name, name, length))
            return EVENT_BIT(event);
    return is_name(WALL, name, length) ? EVENT_BIT(EVENT_CPU) | EVENT_BIT(EVENT_OFF_CPU) : 0;
}

static int refuse_event(const char *name, size_t length, Error *error) {
    if (is_name("heap", name, length))
        return error_set(
            error, -EINVAL,
            "the event 'heap' is not recorded; 'retroprof heap PID -o FILE' takes a snapshot");
    if (strncasecmp(name, "call", strlen("call")) == 0)
        return error_set(error, -EINVAL,
                         "calls are counted only by 'retroprof record -e call:FUNCTION'");
    CLEANUP(buffer_clear) Buffer known = {0};
    for (size_t event = 0; event < EVENT_COUNT; event++)
        buffer_printf(&known, "%s%s, ", types[event].name, event == EVENT_CALL ? ":FUNCTION" : "");
    const char *names = buffer_text(&known);
    return error_set(error, -EINVAL, "unknown event '%.*s'; the events are: %s" WALL, (int)length,
                     name, names ? names : "");
}

int events_parse(const char *list, EventSet *ret, Error *error) {
    static const char separators[] = ", \t";
    EventSet events = 0;
    const char *name = list + strspn(list, separators);
    do {
        size_t length = strcspn(name, separators);
        EventSet named = events_named(name, length);
        if (!named)
            return refuse_event(name, length, error);
        events |= named;
        name += length + strspn(name + length, separators);
    } while (*name);
    *ret = events & EVENTS_OF_SWITCHES ? events_stored(events) : events;
    return 0;
}
