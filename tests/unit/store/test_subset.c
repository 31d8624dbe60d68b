#include <math.h>

#include "store/subset.h"
#include "tests/unit/unit.h"

enum {
    STRATA = 5,
    NODES = 3000,
    MAX_COUNT = 4000,
};

typedef struct Population {
    Candidate candidates[MAX_COUNT];
    size_t count;
} Population;

/* Values span many orders of magnitude, and some are 0. */
static void make_population(uint64_t *seed, Population *population) {
    uint64_t run_values[STRATA] = {0};
    for (size_t i = 1; i < STRATA; i++)
        run_values[i] = 1 + random_below(seed, 1 << 14);
    population->count = random_below(seed, MAX_COUNT + 1);
    for (size_t i = 0; i < population->count; i++) {
        size_t stratum = random_below(seed, STRATA);
        population->candidates[i] =
            (Candidate){random_below(seed, (uint64_t)1 << random_below(seed, 14)),
                        run_values[stratum], stratum * 700001, random_below(seed, NODES) * 349};
    }
}

/* Fills `weights` with what each candidate stands for. */
static void draw(const Population *population, uint64_t seed, uint64_t *weights) {
    CLEANUP(subset_clear) Subset subset = {0};
    for (size_t i = 0; i < population->count; i++) {
        assert_int_equal(ARRAY_PUSH(&subset.candidates, population->candidates[i]), 0);
        weights[i] = 0;
    }
    assert_int_equal(subset_draw(&subset, seed), 0);
    for (size_t i = 0; i < population->count; i++) {
        uint32_t leader = subset.leaders.items[i];
        const Candidate *own = &population->candidates[i];
        assert_int_equal(subset.leaders.items[leader], leader);
        assert_int_equal(population->candidates[leader].stratum, own->stratum);
        assert_true(own->value < own->run_value || leader == i);
        weights[leader] += own->value;
    }
}

static void a_subtree_is_off_by_no_more_than_its_two_end_runs(void **state) {
    static Population population;
    static uint64_t weights[MAX_COUNT];
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        make_population(&seed, &population);
        draw(&population, round, weights);
        uint32_t stratum = random_below(&seed, STRATA) * 700001;
        uint32_t first = random_below(&seed, NODES) * 349, last = first + 300000;
        uint64_t run_value = 0, total = 0, kept = 0, heavy = 0;
        int64_t error = 0;
        for (size_t i = 0; i < population.count; i++) {
            const Candidate *own = &population.candidates[i];
            if (own->stratum != stratum)
                continue;
            run_value = own->run_value;
            total += own->value;
            kept += weights[i] > 0;
            heavy += own->value >= run_value;
            if (own->node >= first && own->node <= last)
                error += (int64_t)weights[i] - (int64_t)own->value;
        }
        assert_true((uint64_t)llabs(error) <= 4 * run_value);
        assert_true(run_value == 0 || kept <= heavy + total / run_value + 1);
    }
}

/* The condition is one that the order knows nothing of. */
static void any_share_is_right_on_average(void **state) {
    static Population population;
    static uint64_t weights[MAX_COUNT];
    uint64_t seed = 2;
    const size_t draws = 400;
    do
        make_population(&seed, &population);
    while (population.count < MAX_COUNT / 2);
    double error = 0, variance = 0;
    for (size_t round = 0; round < draws; round++) {
        draw(&population, round << 32, weights);
        for (size_t i = 0; i < population.count; i++) {
            const Candidate *own = &population.candidates[i];
            error += own->value < 200 ? (double)weights[i] - (double)own->value : 0;
            variance += weights[i] > own->value ? (double)weights[i] * (double)weights[i] / 4 : 0;
        }
    }
    assert_true(variance > 0 && fabs(error) < 3 * sqrt(variance));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_subtree_is_off_by_no_more_than_its_two_end_runs),
        cmocka_unit_test(any_share_is_right_on_average),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
