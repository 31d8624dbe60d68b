/* The kinds of event that a recorder offers. */
#pragma once

#include "base/error.h"
#include "store/record.h"
#include "walk/records.h"

/* A bit for each enum event_id. */
typedef uint32_t EventSet;

#define EVENT_BIT(event) ((EventSet)1 << (event))
#define EVENTS_ALL (EVENT_BIT(EVENT_COUNT) - 1)
#define EVENTS_OF_WAITS (EVENT_BIT(EVENT_OFF_CPU) | EVENT_BIT(EVENT_LOCK))
/* Those that follow every wait from one context switch to the next. */
#define EVENTS_OF_SWITCHES (EVENTS_OF_WAITS | EVENT_BIT(EVENT_WAKEUP))
/* Those that can slow a program severalfold, and so are offered neither by the daemon nor for a
 * whole machine. */
#define EVENTS_OF_RECORD_ONLY (EVENT_BIT(EVENT_MALLOC) | EVENT_BIT(EVENT_CALL))
/* The daemon's: those that slow no workload noticeably. */
#define EVENTS_DEFAULT                                                               \
    (EVENT_BIT(EVENT_CPU) | EVENT_BIT(EVENT_SAMPLED_WAITS) | EVENT_BIT(EVENT_DISK) | \
     EVENT_BIT(EVENT_FAULT) | EVENT_BIT(EVENT_GROWTH))

/* How the store describes an event. The cpu timer's period is left to the recorder. */
const EventType *event_type(enum event_id event);

/* The events that a store gets from recording these. */
static inline EventSet events_stored(EventSet events) {
    EventSet sampled = EVENT_BIT(EVENT_SAMPLED_WAITS);
    return events & sampled ? (events & ~sampled) | EVENTS_OF_WAITS : events;
}

/* Reads names separated by commas or spaces. `wall` is cpu and off-cpu. Beside an event that
 * follows every wait, `sampled-waits` is the exact off-cpu and lock. */
int events_parse(const char *list, EventSet *ret, Error *error);
