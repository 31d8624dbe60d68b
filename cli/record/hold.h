/* Holds the command at its exec, and at each file of code that it then maps, until the recorder has
 * set its probes there. Otherwise what a program does first would go unseen.
 *
 * A helper process does that as the command's tracer. It ends a few seconds after the last such
 * stop, and whenever we do, and the kernel then lets the command go on as if nothing had happened.
 */
#pragma once

#include "daemon/recorder.h"

typedef struct Hold {
    pid_t helper, command; /* 0 without one */
    int socket;
    Recorder *recorder;
    sd_event_source *requests, *timer;
    nsec_t asked_at;
} Hold;

/* Before the command is released, and before any thread starts. */
int hold_start(Hold *hold, pid_t command, Error *error);
/* Answers the helper from the loop. */
int hold_serve(Hold *hold, sd_event *loop, Recorder *recorder);
/* Fits CLEANUP. */
void hold_clear(Hold *hold);
