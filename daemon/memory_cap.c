#include "daemon/memory_cap.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"

/* The margin is this part of the limit: about what a busy second and a table's doubling add. */
#define MARGINS_IN_LIMIT 12
/* A smaller holding is not worth its price. */
#define MIN_HOLDING_SIZE MIB
/* Looks are this far apart for each margin of room that is left, within these bounds. */
#define INTERVAL_PER_MARGIN (250 * NSEC_PER_MSEC)
#define MIN_INTERVAL (10 * NSEC_PER_MSEC)
#define MAX_INTERVAL NSEC_PER_SEC
/* After all was given up in vain. Doing so at every look would cost more CPU than recording. */
#define REST (2 * NSEC_PER_SEC)
#define LOG_INTERVAL NSEC_PER_HOUR

static bool has_passed(nsec_t since, nsec_t span, nsec_t now) {
    return since == 0 || now - since >= span;
}

static bool is_tight(const MemoryCapConfig *config, uint64_t used) {
    return used + config->promised(config->context) + config->limit / MARGINS_IN_LIMIT >
           config->limit;
}

/* Its index, or -1. */
static ssize_t largest_holding(const MemoryCap *cap, unsigned given_up, nsec_t now) {
    ssize_t largest = -1;
    uint64_t largest_size = MIN_HOLDING_SIZE - 1;
    for (size_t i = 0; i < cap->config.holding_count; i++) {
        const Holding *holding = &cap->config.holdings[i];
        if (!holding->size || given_up & 1U << i ||
            !has_passed(cap->states[i].given_up_at, holding->least_pause, now))
            continue;
        uint64_t size = holding->size(cap->config.context);
        if (size > largest_size) {
            largest = (ssize_t)i;
            largest_size = size;
        }
    }
    return largest;
}

static void write_note(const MemoryCap *cap) {
    CLEANUP(buffer_clear) Buffer text = {0};
    buffer_printf(&text, "the max-memory of %s was reached", format_size(cap->config.limit).text);
    for (size_t i = 0; i < cap->config.holding_count; i++)
        if (cap->states[i].times > 0)
            buffer_printf(&text, "; the daemon %s %" PRIu64 " time%s",
                          cap->config.holdings[i].remedy, cap->states[i].times,
                          cap->states[i].times == 1 ? "" : "s");
    if (cap->most_used)
        buffer_printf(&text, "; it needed up to %s all the same", format_size(cap->most_used).text);
    if (buffer_text(&text))
        (void)store_writer_note(cap->config.writer, "memory", buffer_text(&text));
}

void memory_cap_report(MemoryCap *cap, size_t index, nsec_t now) {
    const Holding *holding = &cap->config.holdings[index];
    HoldingState *state = &cap->states[index];
    if (has_passed(state->logged_at, LOG_INTERVAL, now)) {
        log_info("to keep a max-memory of %s, the daemon %s", format_size(cap->config.limit).text,
                 holding->remedy);
        state->logged_at = now;
    }
    state->given_up_at = now;
    state->times++;
    char tally[64];
    (void)snprintf(tally, sizeof(tally), "memory.gave_up.%s", holding->name);
    (void)store_writer_tally(cap->config.writer, tally, 1);
    write_note(cap);
}

static void report_excess(MemoryCap *cap, uint64_t used, nsec_t now) {
    if (has_passed(cap->excess_logged_at, LOG_INTERVAL, now)) {
        log_warning("the daemon needs %s with its caches given up, which is over its max-memory of "
                    "%s; raise that, or record fewer processes or events",
                    format_size(used).text, format_size(cap->config.limit).text);
        cap->excess_logged_at = now;
    }
    cap->most_used = MAX(cap->most_used, used);
    write_note(cap);
}

static uint64_t tidy(const MemoryCapConfig *config) {
    config->tidy(config->context);
    return config->used(config->context);
}

/* Returns what is used afterwards. */
static uint64_t make_room(MemoryCap *cap, nsec_t now) {
    const MemoryCapConfig *config = &cap->config;
    uint64_t used = tidy(config);
    /* Tidying that only just suffices would be needed again at the next look. */
    uint64_t slack = config->limit / MARGINS_IN_LIMIT / 4;
    for (unsigned given_up = 0; is_tight(config, used + slack); used = tidy(config)) {
        ssize_t index = largest_holding(cap, given_up, now);
        if (index < 0) {
            cap->rests_until = now + REST;
            if (used > config->limit)
                report_excess(cap, used, now);
            break;
        }
        memory_cap_report(cap, index, now);
        config->holdings[index].give_up(config->context);
        given_up |= 1U << index;
    }
    return used;
}

bool memory_cap_keep(MemoryCap *cap, nsec_t now) {
    const MemoryCapConfig *config = &cap->config;
    if (now < cap->next_look_at)
        return false;
    uint64_t used = config->used(config->context);
    if (now >= cap->rests_until && is_tight(config, used))
        used = make_room(cap, now);
    uint64_t margin = config->limit / MARGINS_IN_LIMIT;
    cap->room = config->limit - MIN(used + margin, config->limit);
    cap->next_look_at =
        now +
        MIN(MAX((nsec_t)(cap->room / margin) * INTERVAL_PER_MARGIN, MIN_INTERVAL), MAX_INTERVAL);
    return true;
}

bool memory_cap_is_tight(const MemoryCap *cap) {
    return is_tight(&cap->config, cap->config.used(cap->config.context));
}
