/* Finds what a mistyped word most likely meant. */
#pragma once

#include "base/macro.h"

/* Set `typed`, offer every candidate, then read `best`: NULL if none came close. */
typedef struct Suggestion {
    const char *typed;
    const char *best;
    size_t distance;
} Suggestion;

/* The candidate is borrowed. */
void suggestion_consider(Suggestion *suggestion, const char *candidate);

#define NEAR_NAMES 3
#define NEAR_NAME_SIZE 128

/* The same for a few of very many functions or fields, whose names are copied. Set `typed`. */
typedef struct NearNames {
    const char *typed;
    struct {
        char name[NEAR_NAME_SIZE]; /* empty if there is none */
        size_t distance;
    } best[NEAR_NAMES];
} NearNames;

/* Returns whether the candidate is kept. Its package or namespace need not have been typed. */
bool near_names_consider(NearNames *near, const char *candidate);

/* Keeps one that is known to be near, before those so far. */
void near_names_offer(NearNames *near, const char *name);

typedef struct Advice {
    char text[NEAR_NAMES * (NEAR_NAME_SIZE + 8) + 32];
} Advice;

/* "; did you mean 'a' or 'b'?", or nothing. */
Advice near_names_advice(const NearNames *near);
