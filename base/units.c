#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

typedef struct Unit {
    const char *names; /* separated by spaces */
    uint64_t factor;
} Unit;

static const Unit size_units[] = {
    {"b byte bytes", 1}, {"k kb kib", KIB},        {"m mb mib", MIB},
    {"g gb gib", GIB},   {"t tb tib", 1024 * GIB}, {NULL, 0},
};

static const Unit span_units[] = {
    {"s sec secs second seconds", NSEC_PER_SEC},
    {"ns nsec", 1},
    {"us usec", NSEC_PER_USEC},
    {"ms msec millisecond milliseconds", NSEC_PER_MSEC},
    {"m min mins minute minutes", NSEC_PER_MINUTE},
    {"h hr hrs hour hours", NSEC_PER_HOUR},
    {"d day days", NSEC_PER_DAY},
    {"w week weeks", 7 * NSEC_PER_DAY},
    {"month months", 30 * NSEC_PER_DAY},
    {"y year years", 365 * NSEC_PER_DAY},
    {NULL, 0},
};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

static bool list_has(const char *names, const char *word, size_t length) {
    for (; *names; names = skip_spaces(names + strcspn(names, " ")))
        if (strcspn(names, " ") == length && strncasecmp(names, word, length) == 0)
            return true;
    return false;
}

/* No word at all means the first unit. */
static const Unit *find_unit(const Unit *unit, const char *word, size_t length) {
    while (length > 0 && unit->names && !list_has(unit->names, word, length))
        unit++;
    return unit->names ? unit : NULL;
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]))
        length++;
    return length;
}

static int take_digits(const char **text, uint64_t *ret) {
    if (!isdigit((unsigned char)**text))
        return -EINVAL;
    char *end;
    errno = 0;
    *ret = strtoull(*text, &end, 10);
    *text = end;
    return errno ? -ERANGE : 0;
}

/* Takes one "1.5 unit" off `text`. Returns 1 if it named a unit, and 0 if it took units[0]. */
static int take_quantity(const char **text, const Unit *units, uint64_t *ret) {
    const char *next = *text;
    uint64_t whole;
    int r = take_digits(&next, &whole);
    if (r < 0)
        return r;

    uint64_t numerator = 0, denominator = 1;
    if (*next == '.' && isdigit((unsigned char)next[1]))
        for (next++; isdigit((unsigned char)*next); next++)
            if (denominator < NSEC_PER_SEC) {
                numerator = numerator * 10 + (*next - '0');
                denominator *= 10;
            }

    next = skip_spaces(next);
    size_t length = 0;
    while (isalpha((unsigned char)next[length]))
        length++;
    const Unit *unit = find_unit(units, next, length);
    if (!unit)
        return -EINVAL;

    __uint128_t total =
        (__uint128_t)whole * unit->factor + (__uint128_t)numerator * unit->factor / denominator;
    if (total > INT64_MAX)
        return -ERANGE;
    *text = skip_spaces(next + length);
    *ret = (uint64_t)total;
    return length > 0;
}

int parse_unsigned(const char *text, uint64_t max, uint64_t *ret) {
    uint64_t value;
    text = skip_spaces(text);
    int r = take_digits(&text, &value);
    if (r < 0)
        return r;
    if (*skip_spaces(text))
        return -EINVAL;
    if (value > max)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_boolean(const char *text, bool *ret) {
    text = skip_spaces(text);
    size_t length = word_length(text);
    bool yes = list_has("yes true on 1", text, length);
    if (*skip_spaces(text + length) || (!yes && !list_has("no false off 0", text, length)))
        return -EINVAL;
    *ret = yes;
    return 0;
}

int parse_size(const char *text, uint64_t *ret) {
    uint64_t size;
    text = skip_spaces(text);
    int r = take_quantity(&text, size_units, &size);
    if (r < 0)
        return r;
    if (*text)
        return -EINVAL;
    *ret = size;
    return 0;
}

int parse_span(const char *text, nsec_t *ret) {
    const char *start = text = skip_spaces(text);
    uint64_t total = 0;
    do {
        bool first = text == start;
        uint64_t part;
        int named_unit = take_quantity(&text, span_units, &part);
        if (named_unit < 0)
            return named_unit;
        /* "1h30" could mean minutes or seconds. */
        if (!named_unit && (!first || *text))
            return -EINVAL;
        total += part;
        if (total > INT64_MAX)
            return -ERANGE;
    } while (*text);
    *ret = (nsec_t)total;
    return 0;
}

bool span_is_ambiguous(const char *text) {
    bool has_unit = false, has_lone_m = false, has_short_unit = false;
    while (*text) {
        size_t length = 0;
        while (isalpha((unsigned char)text[length]))
            length++;
        const Unit *unit = find_unit(span_units, text, length);
        has_unit |= length > 0;
        if (list_has("m", text, length))
            has_lone_m = true;
        else if (length > 0 && unit && unit->factor < NSEC_PER_DAY)
            has_short_unit = true;
        text += length ?: 1;
    }
    return !has_unit || (has_lone_m && !has_short_unit);
}

UnitText format_size(uint64_t bytes) {
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1023.95; unit++) /* or it would be rounded to 1024.0 */
        value /= 1024;
    UnitText out;
    (void)snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0, value, names[unit]);
    return out;
}

/* Three digits of a number from 1 to 1000, by hand: a table formats tens of thousands. */
static char *put_three_digits(char *next, uint64_t amount, uint64_t unit) {
    uint64_t scale = 1000 * amount < 9995 * unit ? 100 : 100 * amount < 9995 * unit ? 10 : 1;
    uint64_t digits = (amount * scale + unit / 2) / unit;
    for (uint64_t place = 100; place > 0; place /= 10) {
        *next++ = (char)('0' + digits / place % 10);
        if (place == scale && scale > 1)
            *next++ = '.';
    }
    return next;
}

UnitText format_span(nsec_t span) {
    static const struct {
        const char *name;
        uint64_t length;
    } steps[] = {{"d", NSEC_PER_DAY},
                 {"h", NSEC_PER_HOUR},
                 {"min", NSEC_PER_MINUTE},
                 {"s", NSEC_PER_SEC},
                 {"ms", NSEC_PER_MSEC},
                 {"us", NSEC_PER_USEC},
                 {"ns", 1}};
    const char *sign = span < 0 ? "-" : "";
    uint64_t length = span < 0 ? -(uint64_t)span : (uint64_t)span;
    if (length == 0)
        return (UnitText){"0s"};
    size_t i = 0;
    while (length < steps[i].length)
        i++;
    if (length < NSEC_PER_SEC && 2 * length >= 1999 * steps[i].length)
        i--; /* what would be rounded to 1000ms is 1.00s */

    UnitText out;
    uint64_t whole = length / steps[i].length, rest = length % steps[i].length;
    bool sexagesimal = length >= NSEC_PER_MINUTE;
    if (rest == 0 || (sexagesimal && rest < steps[i + 1].length))
        (void)snprintf(out.text, sizeof(out.text), "%s%" PRIu64 "%s", sign, whole, steps[i].name);
    else if (sexagesimal)
        (void)snprintf(out.text, sizeof(out.text), "%s%u%s %u%s", sign, (unsigned)whole,
                       steps[i].name, (unsigned)(rest / steps[i + 1].length), steps[i + 1].name);
    else
        stpcpy(put_three_digits(stpcpy(out.text, sign), length, steps[i].length), steps[i].name);
    return out;
}

UnitText format_span_in_words(nsec_t span) {
    static const Unit units[] = {{"day", NSEC_PER_DAY},
                                 {"hour", NSEC_PER_HOUR},
                                 {"minute", NSEC_PER_MINUTE},
                                 {"second", NSEC_PER_SEC}};
    for (const Unit *unit = units; span > 0 && unit < units + ELEMENTSOF(units); unit++) {
        if (span % unit->factor != 0)
            continue;
        UnitText out;
        uint64_t count = span / unit->factor;
        (void)snprintf(out.text, sizeof(out.text), "%" PRIu64 " %s%s", count, unit->names,
                       count == 1 ? "" : "s");
        return out;
    }
    return format_span(span);
}
