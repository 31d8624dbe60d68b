#include "report/explain/lives.h"

/* A process that has lived this long and is replaced within the second time has been restarted. */
#define MIN_SERVICE_LIFE (30 * NSEC_PER_SEC)
#define MAX_DOWNTIME NSEC_PER_MINUTE
/* Under a parent that stays, it could be one step of a job. */
#define MIN_SUPERVISED_LIFE (10 * NSEC_PER_MINUTE)
#define MIN_CRASHES 3
#define MAX_TIME_BETWEEN_CRASHES (5 * NSEC_PER_MINUTE)
#define MIN_ROUTINE_RESTARTS 3
/* A start is known only to some clock ticks. */
#define START_PRECISION (100 * NSEC_PER_MSEC)

/* In seconds of one more busy CPU. */
#define IMPACT_OF_OOM_KILL 1000
#define IMPACT_OF_CRASH_LOOP 800
#define IMPACT_OF_BOOT 600
#define IMPACT_OF_CRASH 200
#define IMPACT_OF_RESTART 10

/* Those of one unit, in order of start. */
typedef struct UnitLives {
    const HistoryLife *const *items;
    size_t count;
} UnitLives;

static Change change_of(ChangeKind kind, const Who *who, Span span, double impact) {
    return (Change){kind, {"", "", "", *who}, "", {""}, span, .impact = impact, .occurrences = 1};
}

static nsec_t end_of(const HistoryLife *life) {
    return life->ending == ENDING_RUNNING ? TIME_MAX : life->time;
}

/* A new build may have a new name, such as orders-1.3.jar. */
static bool is_alike(const HistoryLife *a, const HistoryLife *b) {
    return a->who.app == b->who.app || a->name == b->name;
}

/* Whether a process of the unit, or only one of the same app, ran all through a span. */
static bool is_outlived(UnitLives lives, const HistoryLife *life, Span span, bool by_same_app) {
    for (size_t i = 0; i < lives.count && lives.items[i]->start < span.since; i++)
        if (end_of(lives.items[i]) > span.until &&
            (!by_same_app || lives.items[i]->who.app == life->who.app))
            return true;
    return false;
}

static const HistoryLife *find_successor(UnitLives lives, const HistoryLife *life) {
    size_t i = COUNT_LEADING(at, lives.count, lives.items[at]->start < life->time - MAX_DOWNTIME);
    for (; i < lives.count && lives.items[i]->start < life->time + MAX_DOWNTIME; i++) {
        const HistoryLife *next = lives.items[i];
        if (next != life && is_alike(life, next) &&
            end_of(next) > MAX(life->time, next->start) + HISTORY_MIN_LIFE)
            return next;
    }
    return NULL;
}

/* Of processes that end together, such as a server's workers, the busiest stands for all. */
static int add_ending(Changes *changes, size_t first_own, Change change) {
    for (Change *other = changes->items + first_own; other < changes->items + changes->count;
         other++)
        if (span_length(span_shared(span_widened(other->span, MIN_SERVICE_LIFE / 2), change.span)) >
            0) {
            if (other->kind != CHANGE_CRASH_LOOP &&
                (change.impact > other->impact ||
                 (change.impact == other->impact && change.life.cpu_time > other->life.cpu_time)))
                *other = change;
            return 0;
        }
    return ARRAY_PUSH(changes, change);
}

static int find_restart(Changes *changes, size_t first_own, UnitLives lives,
                        const HistoryLife *life) {
    nsec_t length = life->time - life->start;
    if (life->ending == ENDING_RUNNING || length < MIN_SERVICE_LIFE)
        return 0;
    Span around = {life->time - MIN(length, MAX_DOWNTIME) + 1, life->time + MIN_SERVICE_LIFE};
    bool has_failed = life_has_failed(life->ending, life->status);
    if (is_outlived(lives, life, around, length >= MIN_SUPERVISED_LIFE) &&
        !(has_failed && life->ending == ENDING_KILLED && length >= MIN_SUPERVISED_LIFE))
        return 0;
    const HistoryLife *next = find_successor(lives, life);
    if (!next && !has_failed)
        return 0;
    Span span = next ? (Span){MIN(life->time, next->start), MAX(life->time, next->start)}
                     : (Span){life->time, life->time};
    span.until += NSEC_PER_MSEC;
    Change change =
        change_of(has_failed ? CHANGE_CRASH : CHANGE_RESTART, next ? &next->who : &life->who, span,
                  has_failed ? IMPACT_OF_CRASH : IMPACT_OF_RESTART);
    change.life = *life;
    change.lasts = !next;
    return add_ending(changes, first_own, change);
}

/* One app fails again and again, each time after the last has ended, and nothing else of its unit
 * runs throughout. A script whose grep finds nothing is no crash loop. */
static int find_crash_loops(Changes *changes, UnitLives lives) {
    CLEANUP(table_clear) Table runs = TABLE_OF(const char *, Change);
    for (size_t i = 0; i <= lives.count; i++) {
        const HistoryLife *life = i < lives.count ? lives.items[i] : NULL;
        for (size_t at = 0; at < runs.count; at++) {
            Change *run = table_value(&runs, at);
            bool is_over = !life || (life->who.app == run->key.who.app &&
                                     (life->start + START_PRECISION < run->span.until ||
                                      life->start > run->span.until + MAX_TIME_BETWEEN_CRASHES));
            if (is_over && run->occurrences >= MIN_CRASHES &&
                !is_outlived(lives, &run->life, run->span, false) && ARRAY_PUSH(changes, *run) < 0)
                return -ENOMEM;
            run->occurrences = is_over ? 0 : run->occurrences;
        }
        if (!life || !life_has_failed(life->ending, life->status))
            continue;
        Change *run = table_ensure(&runs, &life->who.app);
        if (!run)
            return -ENOMEM;
        size_t count = run->occurrences;
        *run = change_of(CHANGE_CRASH_LOOP, &life->who,
                         (Span){count ? run->span.since : life->time, life->time},
                         IMPACT_OF_CRASH_LOOP);
        run->occurrences = count + 1;
        run->life = *life;
    }
    return 0;
}

static int search_unit(Changes *changes, UnitLives lives) {
    const Who *who = &lives.items[0]->who;
    /* Any other scope is a login. */
    if (!endswith(who->unit, ".service") && !*who->container)
        return 0;
    size_t first_own = changes->count, restarts = 0;
    int r = find_crash_loops(changes, lives);
    for (size_t i = 0; r == 0 && i < lives.count; i++)
        r = find_restart(changes, first_own, lives, lives.items[i]);
    for (size_t i = first_own; i < changes->count; i++)
        restarts += changes->items[i].kind == CHANGE_RESTART;
    for (Change *change = changes->items + first_own; change < changes->items + changes->count;
         change++)
        if (change->kind == CHANGE_RESTART) {
            change->occurrences = restarts;
            change->is_routine = restarts >= MIN_ROUTINE_RESTARTS;
        }
    return r;
}

static int compare_units(const void *left, const void *right) {
    const HistoryLife *a = *(const HistoryLife *const *)left,
                      *b = *(const HistoryLife *const *)right;
    return who_compare_places(&a->who, &b->who) ?: COMPARE(a, b);
}

/* Kills of one app that follow each other closely are one change. */
static int add_mark(Changes *changes, size_t first_mark, const HistoryMark *mark) {
    bool is_kill = streq(mark->kind, "oom-kill");
    if (!is_kill && !streq(mark->kind, "boot"))
        return 0;
    for (Change *other = changes->items + first_mark;
         is_kill && other < changes->items + changes->count; other++)
        if (memcmp(&other->key.who, &mark->who, sizeof(Who)) == 0 &&
            mark->time < other->span.until + MAX_TIME_BETWEEN_CRASHES) {
            other->span.until = MAX(other->span.until, mark->time + NSEC_PER_MSEC);
            other->occurrences++;
            return 0;
        }
    Change change = change_of(is_kill ? CHANGE_OOM_KILL : CHANGE_BOOT, &mark->who,
                              (Span){mark->time, mark->time + NSEC_PER_MSEC},
                              is_kill ? IMPACT_OF_OOM_KILL : IMPACT_OF_BOOT);
    change.key.event = "mark";
    change.life.pid = mark->pid;
    return ARRAY_PUSH(changes, change);
}

/* Its end was not recorded, as over a reboot. */
static bool has_vanished(const History *history, const HistoryLife *life) {
    ARRAY_FOREACH(mark, &history->marks)
        if (mark->time > life->time && streq(mark->kind, "boot"))
            return true;
    return life->time + LIFE_RUNNING_SPAN <
           MIN(history->coverage.until, history->coverage.store.last);
}

int lives_find_changes(Inquiry *inquiry) {
    History *history = &inquiry->history;
    ARRAY_FOREACH(life, &history->lives)
        if (life->ending == ENDING_RUNNING && has_vanished(history, life))
            life->ending = ENDING_UNKNOWN;
    CLEANUP(array_clear) ARRAY(const HistoryLife *) lives = {0};
    int r = 0;
    size_t first_mark = inquiry->changes.count;
    ARRAY_FOREACH(mark, &history->marks)
        r = r ?: add_mark(&inquiry->changes, first_mark, mark);
    ARRAY_FOREACH(life, &history->lives)
        r = r ?: ARRAY_PUSH(&lives, life);
    ARRAY_SORT(&lives, compare_units);
    for (size_t first = 0, end = 0; r == 0 && !history->lacks_lives && first < lives.count;
         first = end) {
        while (end < lives.count &&
               who_compare_places(&lives.items[end]->who, &lives.items[first]->who) == 0)
            end++;
        r = search_unit(&inquiry->changes, (UnitLives){lives.items + first, end - first});
    }
    return r;
}
