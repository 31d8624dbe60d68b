#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>

#define WORD_MAX 64
#define MIN_PART_LENGTH 3

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours; letter case is free. */
static size_t edit_distance(const char *a, const char *b, size_t tolerance) {
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > WORD_MAX || b_length > WORD_MAX ||
        MAX(a_length, b_length) - MIN(a_length, b_length) > tolerance)
        return SIZE_MAX;
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a_length][b_length];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate) {
    const char *typed = suggestion->typed;
    size_t length = strlen(typed), tolerance = length < 5 ? 1 : 2;
    size_t distance = edit_distance(typed, candidate, tolerance);
    if (distance > tolerance) {
        /* One word that holds the other ranks after every slip of the fingers. */
        size_t shorter = MIN(length, strlen(candidate)), longer = MAX(length, strlen(candidate));
        if (shorter < MIN_PART_LENGTH ||
            !(strcasestr(candidate, typed) || startswith(typed, candidate)))
            return;
        distance = tolerance + longer - shorter;
    }
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

static bool keep_near_name(NearNames *near, const char *name, size_t distance) {
    size_t at = 0;
    for (; at < NEAR_NAMES && near->best[at].name[0] && near->best[at].distance <= distance; at++)
        if (streq(near->best[at].name, name))
            return false;
    if (at == NEAR_NAMES || strlen(name) >= NEAR_NAME_SIZE)
        return false;
    memmove(&near->best[at + 1], &near->best[at], (NEAR_NAMES - at - 1) * sizeof(near->best[0]));
    memcpy(near->best[at].name, name, strlen(name) + 1);
    near->best[at].distance = distance;
    return true;
}

bool near_names_consider(NearNames *near, const char *candidate) {
    Suggestion suggestion = {near->typed};
    for (const char *tail = candidate; *tail;
         tail += strcspn(tail, ".:"), tail += strspn(tail, ".:"))
        if (tail == candidate || strlen(tail) + 2 >= strlen(near->typed))
            suggestion_consider(&suggestion, tail);
    return suggestion.best && keep_near_name(near, candidate, suggestion.distance + 1);
}

void near_names_offer(NearNames *near, const char *name) {
    for (size_t i = 0; i < NEAR_NAMES; i++)
        near->best[i].distance++;
    for (size_t i = 0; i < NEAR_NAMES; i++)
        if (streq(near->best[i].name, name))
            return;
    (void)keep_near_name(near, name, 0);
}

Advice near_names_advice(const NearNames *near) {
    Advice advice = {""};
    for (size_t i = 0, length = 0; i < NEAR_NAMES && near->best[i].name[0]; i++) {
        bool is_last = i + 1 == NEAR_NAMES || !near->best[i + 1].name[0];
        length += snprintf(advice.text + length, sizeof(advice.text) - length, "%s'%s'%s",
                           i == 0    ? "; did you mean "
                           : is_last ? " or "
                                     : ", ",
                           near->best[i].name, is_last ? "?" : "");
    }
    return advice;
}
