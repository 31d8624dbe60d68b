/* The events that retroprof itself records. A store can hold others: counters, marks, imports. */
#pragma once

#include "store/record.h"

typedef struct KnownEvent {
    EventType type;
    const char *description;
    const char *labels[3]; /* ends with NULL */
} KnownEvent;

/* Ends with one that has no name. */
extern const KnownEvent known_events[];

/* Or NULL. */
const KnownEvent *known_event_find(const char *name);
const KnownEvent *known_event_with_label(const char *label);

/* `event` may be NULL. */
bool known_event_has_label(const KnownEvent *event, const char *label);
