/* Spans come in any order, and are sorted only when they are swept. Their addresses are offsets
 * from `start`, and fit 32 bits since the code that gets rules spans about a GiB at most.
 *
 * In the table, a granule either has no rows or has one at its very start. So a search never
 * needs the granule before, and BPF can be given each granule by itself. */
#include "symbolizer/unwind/rules.h"

#include "base/units.h"

#define CODE_MAX_SPAN GIB
#define CODE_MAX_HOLES (64 * MIB)

void rules_init(Rules *rules, const ElfFile *file) {
    const ElfSegment *largest = NULL;
    uint64_t size = 0;
    ARRAY_FOREACH(segment, &file->segments)
        if (elf_segment_is_code(segment) && elf_segment_bytes(file, segment).size > size) {
            largest = segment;
            size = elf_segment_bytes(file, segment).size;
        }
    *rules = (Rules){0};
    if (!largest)
        return;

    rules->start = largest->address;
    rules->end = largest->address + MIN(size, CODE_MAX_SPAN);
    uint64_t max_span = MIN(CODE_MAX_SPAN, 3 * size + CODE_MAX_HOLES);
    ARRAY_FOREACH(segment, &file->segments) {
        uint64_t segment_end = segment->address + elf_segment_bytes(file, segment).size;
        uint64_t start = MIN(rules->start, segment->address), end = MAX(rules->end, segment_end);
        if (elf_segment_is_code(segment) && end - start <= max_span) {
            rules->start = start;
            rules->end = end;
        }
    }
    rules->start -= rules->start % UNWIND_GRANULE_SIZE;
}

void rules_clear(Rules *rules) {
    for (size_t i = 0; i < RULE_LAYER_COUNT; i++)
        array_clear(&rules->layers[i]);
}

static bool same_rule(struct unwind_row a, struct unwind_row b) {
    a.start = b.start;
    return memcmp(&a, &b, sizeof(a)) == 0;
}

void rules_add(Rules *rules, RuleLayer layer, uint64_t start, uint64_t end, struct unwind_row row) {
    start = MAX(start, rules->start);
    end = MIN(end, rules->end);
    if (start >= end)
        return;
    RuleSpan span = {.start = start - rules->start, .end = end - rules->start, .row = row};
    size_t count = rules->layers[layer].count;
    RuleSpan *spans = rules->layers[layer].items;
    if (count > 0 && spans[count - 1].end == span.start && same_rule(spans[count - 1].row, row))
        spans[count - 1].end = span.end;
    else if (ARRAY_PUSH(&rules->layers[layer], span) < 0)
        rules->failed = true;
}

void rules_add_signal_trampoline(Rules *rules, uint64_t start, uint64_t end) {
    /* It is looked up as a return address is: one byte early. */
    rules_add(rules, RULES_CORRECTION, start - 1, end, row_of_kind(UNWIND_SIGNAL));
}

static int compare_spans(const void *left, const void *right) {
    const RuleSpan *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* The large layers come in order, and need no sorting. */
static void sort_layers(Rules *rules) {
    for (size_t layer = 0; layer < RULE_LAYER_COUNT; layer++) {
        const RuleSpan *spans = rules->layers[layer].items;
        size_t ordered = 1, count = rules->layers[layer].count;
        while (ordered < count && spans[ordered - 1].start <= spans[ordered].start)
            ordered++;
        if (ordered < count)
            ARRAY_SORT(&rules->layers[layer], compare_spans);
    }
}

/* Goes through all layers at once, in order of address. */
typedef struct Sweep {
    const Rules *rules;
    size_t next[RULE_LAYER_COUNT];
    RuleSpan span;
} Sweep;

static bool sweep_next(Sweep *sweep) {
    const Rules *rules = sweep->rules;
    RuleSpan span = {.start = sweep->span.end, .end = rules->end - rules->start};
    for (size_t layer = 0; layer < RULE_LAYER_COUNT; layer++) {
        const RuleSpan *spans = rules->layers[layer].items;
        size_t *next = &sweep->next[layer], count = rules->layers[layer].count;
        while (*next < count && spans[*next].end <= span.start)
            (*next)++;
        if (*next == count)
            continue;
        if (spans[*next].start <= span.start) {
            span.end = MIN(span.end, spans[*next].end);
            span.row = spans[*next].row;
            break;
        }
        span.end = MIN(span.end, spans[*next].start);
    }
    sweep->span = span;
    return span.start < span.end;
}

/* Judged by place alone, since looking would read all of a large file's code from the disk. */
static bool is_padding(const RuleSpan *span) {
    return span->row.kind == UNWIND_NO_RULE && span->end - span->start < FUNCTION_ALIGNMENT &&
           span->end % FUNCTION_ALIGNMENT == 0 && span->start > 0;
}

int rules_gaps(Rules *rules, AddressRanges *ret) {
    sort_layers(rules);
    for (Sweep sweep = {.rules = rules}; sweep_next(&sweep);) {
        AddressRange gap = {rules->start + sweep.span.start, rules->start + sweep.span.end};
        if (sweep.span.row.kind == UNWIND_NO_RULE && !is_padding(&sweep.span) &&
            ARRAY_PUSH(ret, gap) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int append_span(RuleTable *table, RuleSpan span) {
    for (uint32_t at = span.start; at < span.end; at = (at | (UNWIND_GRANULE_SIZE - 1)) + 1) {
        span.row.start = at % UNWIND_GRANULE_SIZE;
        if (span.row.start == 0) {
            if (ARRAY_PUSH(&table->directory, table->rows.count) < 0)
                return -ENOMEM;
            if (span.row.kind == UNWIND_NO_RULE && span.end - at >= UNWIND_GRANULE_SIZE)
                continue;
        } else if (same_rule(table->rows.items[table->rows.count - 1], span.row)) {
            continue;
        }
        if (ARRAY_PUSH(&table->rows, span.row) < 0)
            return -ENOMEM;
    }
    return 0;
}

int rules_lay_out(Rules *rules, RuleTable *table) {
    if (rules->failed)
        return -ENOMEM;
    sort_layers(rules);
    table->first_granule = rules->start >> UNWIND_GRANULE_BITS;
    struct unwind_row previous = {0};
    for (Sweep sweep = {.rules = rules}; sweep_next(&sweep);) {
        RuleSpan span = sweep.span;
        /* That saves two rows for most functions, and is right for code that runs into the next. */
        if (is_padding(&span) && previous.kind == UNWIND_OFFSET)
            span.row = previous;
        previous = span.row;
        int r = append_span(table, span);
        if (r < 0)
            return r;
    }
    return ARRAY_PUSH(&table->directory, table->rows.count);
}

void rule_table_clear(RuleTable *table) {
    array_clear(&table->directory);
    array_clear(&table->rows);
}
