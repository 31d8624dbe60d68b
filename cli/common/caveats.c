#include "cli/common/caveats.h"

#include "base/log.h"
#include "report/numbers.h"
#include "store/writer.h"

/* Shares of the report's total, under which a caveat would be noise. */
#define NOTABLE_NAMELESS_SHARE 0.05
#define NOTABLE_JAVA_SHARE 0.25
#define NOTABLE_HIDDEN_SHARE 0.05

/* Sums of self. */
typedef struct Caveats {
    uint64_t nameless, java;
    uint64_t heaviest_nameless;
    const char *module; /* of that one */
} Caveats;

static void add_frame(Caveats *caveats, const Frame *frame, uint64_t self) {
    /* A method's row has the kind of any one of its frames, so interpreted ones count too. */
    if (frame->kind >= FRAME_JAVA_INTERPRETED && frame->kind <= FRAME_JAVA_INLINED)
        caveats->java += self;
    if (!frame->address || !frame->module)
        return;
    caveats->nameless += self;
    if (self > caveats->heaviest_nameless) {
        caveats->heaviest_nameless = self;
        caveats->module = frame->module;
    }
}

/* Imports and older recordings do not tell. */
static bool has_exact_inlining(const Coverage *coverage) {
    return coverage_tally(coverage, TALLY_INLINING_EXACT) > 0 &&
           coverage_tally(coverage, TALLY_INLINING_APPROXIMATE) == 0;
}

static void log_caveats(Terminal *terminal, const Caveats *caveats, const Coverage *coverage) {
    double nameless = share_of(caveats->nameless, coverage->value);
    if (nameless >= NOTABLE_NAMELESS_SHARE)
        terminal_note(
            terminal, LOG_INFO,
            "%.0f%% is in functions without names, as in %s. To name them, also in this "
            "recording, install its debug symbols, set DEBUGINFOD_URLS or give --debug-dir",
            100 * nameless, caveats->module);
    if (!has_exact_inlining(coverage) && streq(coverage->event.name, EVENT_DEFAULT) &&
        share_of(caveats->java, coverage->value) >= NOTABLE_JAVA_SHARE)
        terminal_note(
            terminal, LOG_INFO,
            "time can move between a Java method and those inlined into it, unless the JVM "
            "runs with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
}

void caveats_log_ranking(Terminal *terminal, const Ranking *ranking, const Selection *selection) {
    const Coverage *coverage = &ranking->profile.coverage;
    Caveats caveats = {0};
    uint64_t hidden = coverage->value;
    ARRAY_FOREACH(row, &ranking->rows) {
        add_frame(&caveats, &row->code, row->self.value);
        hidden -= MIN(hidden, row->self.value);
    }
    if (selection->frame_kinds && share_of(hidden, coverage->value) >= NOTABLE_HIDDEN_SHARE)
        terminal_note(terminal, LOG_INFO,
                      "%.0f%% has no row, as all frames of its stacks are hidden; top without "
                      "--frames shows them",
                      100 * share_of(hidden, coverage->value));
    log_caveats(terminal, &caveats, coverage);
}

void caveats_log_profile(Terminal *terminal, const Profile *profile) {
    Caveats caveats = {0};
    ARRAY_FOREACH(entry, &profile->entries)
        if (entry->node != 0)
            add_frame(&caveats, &profile->frames.items[profile->nodes.items[entry->node].frame],
                      entry->amount.value);
    log_caveats(terminal, &caveats, &profile->coverage);
}
