/* What `explain` knows of each event and counter: how much of it matters, and how to say it. */
#pragma once

#include "base/units.h"

typedef enum Role {
    ROLE_CAUSE,   /* a rise of it can explain others */
    ROLE_SYMPTOM, /* it leads a finding only where no cause is near */
    ROLE_ECHO,    /* it says again what another measure says better, and leads none */
} Role;

/* Rates are in the event's unit a second. */
typedef struct Measure {
    const char *event, *facet; /* a NULL facet is any */
    Role role;
    bool is_share;      /* of the time */
    double least_rise;  /* of its rate, for a change to matter */
    double least_ratio; /* likewise */
    double heavy_rate;  /* the rise that ranks like one more busy CPU */
    /* "used %s CPUs". NULL for an event of the user's own. */
    const char *verb, *noun;
} Measure;

/* Any event has one. */
Measure measure_of(const char *event, const char *facet, const char *unit);

/* "0.9", "35%" or "1.2 MiB", by the event's unit. */
UnitText measure_format(const Measure *measure, const char *unit, double rate);
