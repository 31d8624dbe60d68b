#include "runtimes/perfmap/jit_symbols.h"

#include <ctype.h>

#include "base/text.h"

/* More than a frame's name can hold, since a JVM's long signatures are shortened later. */
#define NAME_MAX_LENGTH 4096

void jit_symbols_clear(JitSymbols *symbols) {
    array_clear(&symbols->settled);
    array_clear(&symbols->recent);
    buffer_clear(&symbols->names);
}

static uint64_t end_of(const JitSymbol *symbol) {
    return symbol->start + symbol->size;
}

/* Both lists are sorted and apart, and so is the result. */
static int overlay(const JitSymbolList *older, const JitSymbolList *newer, JitSymbolList *out) {
    if (ARRAY_RESERVE(out, older->count + 2 * newer->count) < 0 || !out->items)
        return -ENOMEM;
    uint64_t covered = 0;
    for (size_t i = 0, j = 0; i < older->count || j < newer->count;) {
        const JitSymbol *old = i < older->count ? &older->items[i] : NULL;
        uint64_t limit = j < newer->count ? newer->items[j].start : UINT64_MAX;
        if (old) {
            uint64_t start = MAX(old->start, covered), end = MIN(end_of(old), limit);
            if (start < end)
                out->items[out->count++] = (JitSymbol){start, end - start, old->name};
        }
        if (old && end_of(old) <= limit) {
            i++;
        } else {
            covered = end_of(&newer->items[j]);
            out->items[out->count++] = newer->items[j++];
        }
    }
    return 0;
}

/* A merge sort whose merge lets the later half win. */
static int flatten(const JitSymbol *symbols, size_t count, JitSymbolList *out) {
    if (count == 1)
        return ARRAY_PUSH(out, symbols[0]);
    CLEANUP(array_clear) JitSymbolList older = {0}, newer = {0};
    if (flatten(symbols, count / 2, &older) < 0 ||
        flatten(symbols + count / 2, count - count / 2, &newer) < 0)
        return -ENOMEM;
    return overlay(&older, &newer, out);
}

int jit_symbols_settle(JitSymbols *symbols) {
    if (symbols->recent.count == 0)
        return 0;
    CLEANUP(array_clear) JitSymbolList newer = {0}, all = {0};
    if (flatten(symbols->recent.items, symbols->recent.count, &newer) < 0 ||
        overlay(&symbols->settled, &newer, &all) < 0)
        return -ENOMEM;
    array_clear(&symbols->recent);
    array_clear(&symbols->settled);
    symbols->settled = all;
    all = (JitSymbolList){0};
    return 0;
}

static int compare_newest_first(const void *left, const void *right) {
    const JitSymbol *a = left, *b = right;
    return COMPARE(b->name, a->name);
}

static int compare_starts(const void *left, const void *right) {
    const JitSymbol *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Frees the names of overwritten code, and drops the oldest code until a quarter is free. */
static void compact(JitSymbols *symbols) {
    JitSymbolList *list = &symbols->settled;
    char *names = (char *)symbols->names.bytes.items;
    ARRAY_SORT(list, compare_newest_first);
    size_t kept = 0;
    for (size_t size = 0; kept < list->count && size < JIT_SYMBOLS_MAX_SIZE / 4 * 3; kept++)
        size += sizeof(JitSymbol) + strlen(names + list->items[kept].name) + 1;
    symbols->skipped_lines += list->count - kept;
    list->count = kept;

    size_t used = 0, previous = SIZE_MAX, moved_to = 0;
    for (size_t i = kept; i-- > 0;) {
        /* The pieces of one symbol share its name. */
        if (list->items[i].name != previous) {
            previous = list->items[i].name;
            size_t size = strlen(names + previous) + 1;
            memmove(names + used, names + previous, size);
            moved_to = used;
            used += size;
        }
        list->items[i].name = moved_to;
    }
    symbols->names.bytes.count = used;
    ARRAY_SORT(list, compare_starts);
}

static const char *skip_blanks(const char *text, const char *end) {
    while (text < end && (*text == ' ' || *text == '\t'))
        text++;
    return text;
}

/* Reads a hex number and the blanks that must follow it. Returns what comes next, or NULL. */
static const char *read_hex(const char *text, const char *end, uint64_t *ret) {
    if (end - text > 2 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    const char *digits = text;
    for (*ret = 0; text < end && isxdigit((uint8_t)*text) && *ret >> 60 == 0; text++)
        *ret = *ret << 4 | (*text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10);
    const char *next = skip_blanks(text, end);
    return text > digits && next > text ? next : NULL;
}

int jit_symbols_add_line(JitSymbols *symbols, const char *line, size_t length) {
    const char *end = line + strnlen(line, length);
    if (end - line >= 3 && memcmp(line, UTF8_BOM, 3) == 0)
        line += 3;
    while (end > line && isspace((uint8_t)end[-1]))
        end--;
    if (line == end)
        return 0;

    uint64_t start, size = 0;
    const char *name = read_hex(skip_blanks(line, end), end, &start);
    name = name ? read_hex(name, end, &size) : NULL;
    if (!name || size > UINT32_MAX || size > UINT64_MAX - start) {
        symbols->skipped_lines++;
        return 0;
    }
    if (size == 0)
        return 0;

    JitSymbol symbol = {start, size, symbols->names.bytes.count};
    buffer_append(&symbols->names, name, MIN(end - name, NAME_MAX_LENGTH));
    buffer_u8(&symbols->names, 0);
    if (symbols->names.failed || ARRAY_PUSH(&symbols->recent, symbol) < 0)
        return -ENOMEM;
    size_t count = symbols->settled.count + symbols->recent.count;
    if (symbols->names.bytes.count + count * sizeof(JitSymbol) < JIT_SYMBOLS_MAX_SIZE)
        return 0;
    int r = jit_symbols_settle(symbols);
    if (r == 0)
        compact(symbols);
    return r;
}

const char *jit_symbols_find(const JitSymbols *symbols, uint64_t address) {
    const JitSymbol *items = symbols->settled.items;
    size_t begun = COUNT_LEADING(i, symbols->settled.count, items[i].start <= address);
    if (begun == 0 || address >= end_of(&items[begun - 1]))
        return NULL;
    return (const char *)symbols->names.bytes.items + items[begun - 1].name;
}
