#include "cli/record/conversion.h"

#include "cli/common/flame_file.h"
#include "cli/common/report.h"
#include "formats/jfr/writer.h"

bool conversion_is_wanted(const char *path) {
    return flame_file_has_extension(path) || path_has_extension(path, ".jfr");
}

/* cpu if there is any, and else the first event with stacks. */
static const char *main_event(const Coverage *coverage) {
    const char *name = NULL;
    ARRAY_FOREACH(event, &coverage->events)
        if (event->has_stacks && (!name || streq(event->type.name, EVENT_DEFAULT)))
            name = event->type.name;
    return name ?: EVENT_DEFAULT;
}

static int draw(Reading *reading, const char *path, Error *error) {
    CLEANUP(coverage_clear) Coverage coverage = {0};
    CLEANUP(profile_clear) Profile profile = {0};
    ProfileOptions by_app = {&(Key){KEY_APP}, 1};
    int r = query_coverage(&reading->query, &coverage, error);
    if (r < 0 || (r = reading_default_events(reading, main_event(&coverage), error)) < 0 ||
        (r = query_profile(&reading->query, &by_app, &profile, error)) < 0)
        return r;
    json_auto_t *summary = report_summary(reading, &profile.coverage, profile.pruned_value);
    return flame_file_write_profile(path, (FlameGraph){.title = "retroprof record"}, &profile,
                                    by_app.key_count, summary, error);
}

static int write_jfr(Reading *reading, const char *path, Error *error) {
    CLEANUP(output_close) Output output = {0};
    CLEANUP(coverage_clear) Coverage coverage = {0};
    int r = reading_default_events(reading, JFR_EVENTS, error) ?: output_open(&output, path, error);
    if (r < 0 || (r = jfr_write(&reading->query, output.file, &coverage, error)) < 0)
        return r;
    if (coverage.samples == 0)
        return error_set(error, -ENODATA, "there are no samples to write as JFR");
    json_auto_t *summary = report_summary(reading, &coverage, 0);
    reading->keeps_events_apart = true;
    (void)report_warn(reading, &coverage, summary);
    if ((r = output_commit(&output, error)) >= 0)
        report_log_written(path, &coverage);
    return r;
}

int conversion_commit(Output *output, Error *error) {
    CLEANUP(reading_clear) Reading reading = {0};
    int r = request_set(&reading.request, "store", output->draft, error)
                ?: reading_resolve(&reading, error);
    if (r >= 0)
        r = (flame_file_has_extension(output->path) ? draw : write_jfr)(&reading, output->path,
                                                                        error);
    if (r >= 0)
        return 0;
    CLEANUP(freep) char *kept = TAKE_PTR(output->draft);
    return error_set(error, r, "%s; the recording is in %s", error->message, kept);
}
