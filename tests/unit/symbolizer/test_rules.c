#include "base/units.h"
#include "symbolizer/unwind/rules.h"
#include "tests/unit/unit.h"

static int depth_at(const RuleTable *table, uint64_t address) {
    size_t granule = (address >> UNWIND_GRANULE_BITS) - table->first_granule;
    int depth = 0;
    for (size_t i = table->directory.items[granule]; i < table->directory.items[granule + 1]; i++) {
        struct unwind_row row = table->rows.items[i];
        assert_true((i == table->directory.items[granule]) == (row.start == 0));
        if (row.start <= address % UNWIND_GRANULE_SIZE)
            depth = row.offset;
    }
    return depth;
}

/* Spans are multiples of the functions' alignment, so that no gap passes for padding. */
static void test_layers_against_a_model(void **state) {
    enum {
        START = 1 << 20,
        UNITS = 8192,
        UNIT = FUNCTION_ALIGNMENT
    };
    for (uint64_t round = 0; round < 20; round++) {
        CLEANUP(rules_clear) Rules rules = {.start = START, .end = START + UNITS * UNIT};
        int model[UNITS] = {0};
        uint64_t seed = round;
        for (int layer = RULE_LAYER_COUNT - 1; layer >= 0; layer--)
            for (size_t at = 0, size; at < UNITS; at += size) {
                size = 1 + random_below(&seed, round % 2 ? 3000 : 30);
                int depth = 1 + (int)random_below(&seed, 3);
                if (random_below(&seed, 5) > 0)
                    continue;
                rules_add(
                    &rules, layer, START + at * UNIT, START + (at + size) * UNIT,
                    (struct unwind_row){.kind = UNWIND_OFFSET, .base = UNWIND_SP, .offset = depth});
                for (size_t i = at; i < MIN(at + size, (size_t)UNITS); i++)
                    model[i] = depth;
            }
        CLEANUP(rule_table_clear) RuleTable table = {0};
        assert_int_equal(rules_lay_out(&rules, &table), 0);
        for (size_t i = 0; i < UNITS; i++)
            assert_int_equal(depth_at(&table, START + i * UNIT + i % UNIT), model[i]);
    }
}

static void test_far_segments_are_left_out(void **state) {
    static const uint8_t bytes[8192];
    ElfSegment segments[] = {
        {PT_LOAD, PF_X, .address = 1ULL << 46, .file_size = 16},
        {PT_LOAD, PF_X, .address = MIB, .file_size = 100 * GIB},
        {PT_LOAD, PF_X, .address = 2 * MIB, .file_size = 16},
    };
    ElfFile file = {.bytes = cursor_of(bytes, sizeof(bytes)),
                    .segments = {segments, ELEMENTSOF(segments)}};
    CLEANUP(rules_clear) Rules rules;
    rules_init(&rules, &file);
    assert_int_equal(rules.start, MIB);
    assert_int_equal(rules.end, 2 * MIB + 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_layers_against_a_model),
        cmocka_unit_test(test_far_segments_are_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
