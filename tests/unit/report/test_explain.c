/* `explain` on what an import cannot hold: lives, losses and thinned segments. */
#include "report/explain/explain.h"
#include "tests/unit/scratch.h"
#include "tests/unit/store/world.h"

#define SECONDS 1200
#define CHANGE_AT 700
#define FREQUENCY 49

/* Two functions of one service, and their CPUs before and after CHANGE_AT. */
typedef struct Script {
    double parse[2], render[2];
    const char *builds[2]; /* the service is restarted if there is a second */
    int loss_seconds;      /* from CHANGE_AT, in which nine samples of ten are lost */
    int gap_seconds;       /* likewise, in which the recorder is down */
} Script;

static const EventType cpu = {"cpu", "nanoseconds", SHAPE_POINT, NSEC_PER_SEC / FREQUENCY};

static nsec_t time_of(int second) {
    return WORLD_START + second * NSEC_PER_SEC;
}

static void add_life(World *world, ProcessInfo *process, CgroupInfo *unit, int second,
                     Ending ending) {
    Life life = {process, unit, time_of(second), ending, .count = 1};
    assert_int_equal(store_writer_add_life(world->writer, &life), 0);
}

static void work(World *world, Sample sample, const char *function, const char *build, double cpus,
                 bool is_lossy) {
    Frame outer = {"main", "shop", build}, inner = {function, "shop", build};
    sample.stack = (Frame *[]){&outer, &inner};
    sample.depth = 2;
    for (int tick = 0; tick < FREQUENCY; tick++, sample.time += cpu.period) {
        if ((double)random_below(&world->seed, 1000) >= 1000 * cpus)
            continue;
        bool is_lost = is_lossy && tick % 10;
        assert_int_equal(is_lost ? store_writer_tally(world->writer, "lost.ring_full", 1)
                                 : store_writer_add(world->writer, &sample),
                         0);
    }
}

static void play(World *world, Script script) {
    CgroupInfo unit = {"/system.slice/shop.service"};
    ProcessInfo processes[] = {{10, 1, 10, 0, time_of(-3600), "shop"},
                               {11, 1, 11, 0, time_of(CHANGE_AT), "shop"}};
    for (int second = 0; second < SECONDS; second++) {
        int since_change = second - CHANGE_AT, side = since_change >= 0;
        if (side && since_change < script.gap_seconds) {
            if (world->writer)
                world_close(world, true);
            continue;
        }
        if (!world->writer) {
            world_open(world, &(StoreLimits){0});
            assert_int_equal(store_writer_state_events(world->writer, "cpu"), 0);
        }
        int run = side && script.builds[1];
        if (run && since_change == 0)
            add_life(world, &processes[0], &unit, second, ENDING_EXITED);
        if (second % 20 == 19)
            add_life(world, &processes[run], &unit, second, ENDING_RUNNING);
        Sample sample = {&cpu,
                         time_of(second),
                         .value = cpu.period,
                         .process = &processes[run],
                         .cgroup = &unit,
                         .tid = processes[run].pid};
        bool is_lossy = side && since_change < script.loss_seconds;
        work(world, sample, "parse", script.builds[run], script.parse[side], is_lossy);
        work(world, sample, "render", script.builds[run], script.render[side], is_lossy);
        if (second % 4 == 3)
            assert_int_equal(
                store_writer_flush(world->writer, time_of(second - 3), time_of(second + 1), NULL),
                0);
    }
    world_close(world, true);
}

/* The caller releases them. */
static json_t *findings_in(const World *world) {
    Query query = world_query(world, &SELECTION_ALL);
    CLEANUP(coverage_clear) Coverage coverage = {0};
    json_auto_t *answer = NULL;
    Error error;
    assert_int_equal(explain_query(&query, &(ExplainOptions){10}, &answer, &coverage, &error), 0);
    return json_incref(json_object_get(answer, "rows"));
}

static void assert_finding(const World *world, const char *kind, const char *function) {
    json_auto_t *rows = findings_in(world);
    const json_t *row = json_array_get(rows, 0);
    assert_int_equal(json_array_size(rows), 1);
    assert_string_equal(json_string_value(json_object_get(row, "kind")), kind);
    assert_string_equal(json_string_value(json_object_get(row, "function")) ?: "", function);
}

static void assert_no_finding(const World *world) {
    json_auto_t *rows = findings_in(world);
    assert_int_equal(json_array_size(rows), 0);
}

static void a_deploy_names_what_it_made_slower(void **state) {
    play(*state, (Script){{0.2, 0.26}, {0.3, 0.3}, {"aa", "bb"}});
    assert_finding(*state, "deploy", "parse");
}

static void more_load_after_a_restart_makes_nothing_slower(void **state) {
    play(*state, (Script){{0.2, 0.24}, {0.3, 0.36}, {"aa", "aa"}});
    assert_finding(*state, "restart", "");
}

static void a_function_that_takes_over_is_found(void **state) {
    play(*state, (Script){{0.1, 0.8}, {0.9, 0.2}, {"aa"}});
    assert_finding(*state, "rise", "parse");
}

static void thinned_history_still_tells_the_function(void **state) {
    play(*state, (Script){{0.1, 0.8}, {0.9, 0.2}, {"aa"}});
    world_thin(*state, 0);
    assert_finding(*state, "rise", "parse");
}

static void lost_samples_are_no_fall(void **state) {
    play(*state, (Script){{0.5, 0.5}, {0.5, 0.5}, {"aa"}, .loss_seconds = 100});
    assert_no_finding(*state);
}

static void a_gap_beside_thinned_history_is_no_change(void **state) {
    play(*state, (Script){{0.5, 0.5}, {0.5, 0.5}, {"aa"}, .gap_seconds = 100});
    assert_no_finding(*state);
    world_thin(*state, 0);
    assert_no_finding(*state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_deploy_names_what_it_made_slower),
        WORLD_TEST(more_load_after_a_restart_makes_nothing_slower),
        WORLD_TEST(a_function_that_takes_over_is_found),
        WORLD_TEST(thinned_history_still_tells_the_function),
        WORLD_TEST(lost_samples_are_no_fall),
        WORLD_TEST(a_gap_beside_thinned_history_is_no_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
