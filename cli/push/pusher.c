/* A round goes out in bursts of requests that are sent side by side, each with one profile.
 *
 * The state is saved after each answer, so a crash or lost answers repeat at most the requests that
 * were in flight. A profile leaves the queue in three ways, each counted: the server accepts it,
 * refuses it for good, or it grows too old to be accepted. Anything else is tried again, and the
 * store is the queue meanwhile. */
#include "cli/push/pusher.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/push/burst.h"
#include "query/stream.h"

#define FIRST_BACKOFF (250 * NSEC_PER_MSEC)
#define MAX_BACKOFF NSEC_PER_MINUTE
#define ONCE_MAX_ATTEMPTS 7
/* Half of what a tenant may send by default, in bytes before compression. */
#define MAX_BYTES_PER_SECOND (2 * MIB)
/* How long a request may take after a signal to stop. Abandoning it may repeat it. */
#define STOP_GRACE (3 * NSEC_PER_SEC)
/* The time-outs of a burst's requests all start at once. A server that takes them one by one gets
 * bursts that last about twice this long, well within the time-out. */
#define PROMPT_ANSWER (5 * NSEC_PER_SEC)

typedef struct Pusher {
    const PusherConfig *config;
    Client *server;
    int state_fd;
    PushState state;
    bool told_refusal, told_warning; /* in this round */
    /* Grows by one with each profile that is settled promptly and shrinks with each other, so a
     * server that is down, misconfigured or very slow gets one request at a time. */
    size_t burst_limit;
    unsigned vain_attempts; /* failed bursts since a profile was last settled */
} Pusher;

/* What became of a burst. */
typedef struct Delivery {
    Pusher *pusher;
    const Round *round;
    const Burst *burst;
    nsec_t sent_at;
    Reply failure; /* the gravest that calls for another attempt; VERDICT_ACCEPTED if none does */
    int save_result;
    Error *error;
} Delivery;

/* When a signal asked to stop, on the monotonic clock, or 0. */
static _Atomic nsec_t stop_asked_at;

static void on_stop_signal(int number) {
    stop_asked_at = stop_asked_at ?: clock_now(CLOCK_MONOTONIC);
}

static bool stop_is_overdue(void) {
    return stop_asked_at && clock_now(CLOCK_MONOTONIC) - stop_asked_at > STOP_GRACE;
}

/* -ECANCELED once a signal has asked to stop. */
static int pause_for(nsec_t span) {
    span = MAX(span, 0);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (!stop_asked_at)
        pselect(0, NULL, NULL, NULL, &(struct timespec){span / NSEC_PER_SEC, span % NSEC_PER_SEC},
                &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return stop_asked_at ? -ECANCELED : 0;
}

static nsec_t oldest_allowed(const Pusher *pusher) {
    return clock_now(CLOCK_REALTIME) - pusher->config->max_age;
}

/* Doubles, and is spread so that a fleet does not return to a recovering server at once. */
static nsec_t backoff(unsigned attempt) {
    nsec_t longest = MIN(FIRST_BACKOFF << MIN(attempt - 1, 16), MAX_BACKOFF);
    return longest - clock_now(CLOCK_MONOTONIC) % (longest / 2);
}

static int await_retry(Pusher *pusher, const Reply *reply, Error *error) {
    unsigned attempt = ++pusher->vain_attempts;
    if (stop_asked_at)
        return -ECANCELED;
    if (pusher->config->once &&
        (reply->verdict == VERDICT_MISCONFIGURED || attempt == ONCE_MAX_ATTEMPTS))
        return error_set(error, -ECOMM, "%s", reply->reason.message);
    if ((attempt & (attempt - 1)) == 0)
        log_warning("%s; will try again", reply->reason.message);
    sd_notifyf(false, "STATUS=Waiting: %s", reply->reason.message);
    return pause_for(MAX(backoff(attempt), reply->retry_after));
}

static void count_settled(Pusher *pusher, const PushProfile *profile, const Reply *reply) {
    if (reply->verdict == VERDICT_ACCEPTED) {
        if (pusher->vain_attempts > 0)
            log_info("%s takes profiles again", pusher->config->server.url);
        if (*reply->reason.message && !pusher->told_warning)
            log_warning("a profile was taken with a warning: %s", reply->reason.message);
        pusher->told_warning |= *reply->reason.message != 0;
        pusher->state.sent += profile->samples;
    } else {
        if (!pusher->told_refusal)
            log_warning("a profile was refused for good: %s", reply->reason.message);
        pusher->told_refusal = true;
        pusher->state.refused += profile->samples;
    }
    pusher->vain_attempts = 0;
}

static void count_failure(Delivery *delivery, const Reply *reply) {
    Pusher *pusher = delivery->pusher;
    nsec_t retry_after = MAX(delivery->failure.retry_after, reply->retry_after);
    if (delivery->failure.verdict != VERDICT_MISCONFIGURED)
        delivery->failure = *reply;
    delivery->failure.retry_after = retry_after;
    pusher->state.failures++;
}

static void on_reply(void *context, size_t request, const Reply *reply) {
    Delivery *delivery = context;
    Pusher *pusher = delivery->pusher;
    size_t index = delivery->burst->profiles[request];
    bool is_settled = reply->verdict == VERDICT_ACCEPTED || reply->verdict == VERDICT_REFUSED;
    if (is_settled && clock_now(CLOCK_MONOTONIC) - delivery->sent_at <= PROMPT_ANSWER)
        pusher->burst_limit = MIN(pusher->burst_limit + 1, CLIENT_MAX_REQUESTS);
    else
        pusher->burst_limit = MAX(pusher->burst_limit - 1, 1);
    if (is_settled) {
        count_settled(pusher, &delivery->round->profiles.items[index], reply);
        push_state_set_done(&pusher->state, index);
    } else {
        count_failure(delivery, reply);
    }
    delivery->save_result = push_state_save(pusher->state_fd, &pusher->state, delivery->error);
}

/* The profiles are in order of time, so those that are too old come first. */
static void drop_expired(Pusher *pusher, const Round *round) {
    PushState *state = &pusher->state;
    while (state->done < round->profiles.count &&
           round->profiles.items[state->done].window.since < oldest_allowed(pusher)) {
        state->expired += round->profiles.items[state->done].samples;
        push_state_set_done(state, state->done);
    }
}

/* Makes one attempt at the next profiles, and waits until the server may be given more. */
static int send_burst(Pusher *pusher, const Round *round, Error *error) {
    drop_expired(pusher, round);
    CLEANUP(burst_clear) Burst burst = {0};
    if (burst_fill(&burst, round, &pusher->state, pusher->burst_limit, pusher->config->labels) < 0)
        return error_out_of_memory(error);

    nsec_t now = clock_now(CLOCK_MONOTONIC);
    nsec_t paid_at = now + (nsec_t)(burst.size * NSEC_PER_SEC / MAX_BYTES_PER_SECOND);
    Delivery delivery = {pusher, round, &burst, now, .failure = {VERDICT_ACCEPTED}, .error = error};
    client_push(pusher->server, burst.bodies, burst.count, on_reply, &delivery);
    int r = delivery.save_result;
    if (r >= 0 && delivery.failure.verdict != VERDICT_ACCEPTED)
        r = await_retry(pusher, &delivery.failure, error);
    return r < 0 ? r : pause_for(paid_at - clock_now(CLOCK_MONOTONIC));
}

static bool positions_equal(const StorePosition *a, const StorePosition *b) {
    return a->file == b->file && a->segment == b->segment && a->batch == b->batch;
}

/* Reads the round that was begun, or else a new one. Returns 0 if the store has nothing new. */
static int read_round(Pusher *pusher, Round *round, Error *error) {
    PushState *state = &pusher->state;
    bool is_resumed = push_state_is_mid_round(state);
    if (!is_resumed)
        state->cutoff = oldest_allowed(pusher);
    *round = round_of(pusher->config->server.protocol, state->cutoff, pusher->config->with_host);

    CLEANUP(selection_clear) Selection selection = SELECTION_ALL;
    CLEANUP(coverage_clear) Coverage coverage = {0};
    const Query query = {&pusher->config->store, 1, &selection};
    StorePosition end = state->start;
    int r = selection_add(&selection, "event", "*", error);
    if (r >= 0)
        r = query_follow(&query, &end, is_resumed ? &state->end : NULL,
                         round->protocol->round_samples, round_add, round, &coverage, error);
    if (r < 0)
        return r;
    ARRAY_FOREACH(damage, &coverage.damage)
        log_warning("cannot send the rest of %s: %s", damage->path, damage->reason);
    if (coverage.thinned_skipped)
        log_warning("a segment was thinned when only part of it had been sent; the rest is left "
                    "out, since it cannot be told from that part");
    /* Retention took the round that was begun, so this is another. */
    if (!positions_equal(&end, &state->end))
        push_state_reset_round(state);
    state->end = end;
    return round_finish(round) < 0 ? error_out_of_memory(error) : r;
}

/* Returns 0 if the round took all that the store had when it began. Going on at once to what has
 * come since would send every series a profile for each flush, and --once would never end. */
static int push_round(Pusher *pusher, Error *error) {
    PushState *state = &pusher->state;
    nsec_t started_at = clock_now(CLOCK_REALTIME);
    bool is_resumed = push_state_is_mid_round(state);
    CLEANUP(round_clear) Round round = {0};
    int r = read_round(pusher, &round, error);
    bool ends_segment = state->end.until == STORE_MAX_TIME;
    bool has_more =
        r > 0 && (is_resumed || ends_segment || round.visited >= round.protocol->round_samples);
    pusher->told_refusal = pusher->told_warning = false;
    while (r >= 0 && state->done < round.profiles.count)
        r = send_burst(pusher, &round, error);
    if (r < 0)
        return r;

    state->start = state->end;
    push_state_reset_round(state);
    state->expired += round.expired;
    state->sent_until =
        has_more ? MAX(state->sent_until, MIN(round.latest, started_at)) : started_at;
    r = push_state_save(pusher->state_fd, state, error);
    if (r >= 0 && round.profiles.count > 0 && fdatasync(pusher->state_fd) < 0)
        r = error_set(error, negative_errno(), "cannot write the state file: %m");
    return r < 0 ? r : stop_asked_at ? -ECANCELED : has_more;
}

static int catch_up(Pusher *pusher, Error *error) {
    const PushState before = pusher->state, *now = &pusher->state;
    int r;
    while ((r = push_round(pusher, error)) > 0)
        sd_notifyf(false,
                   "STATUS=%" PRIu64 " samples sent, %" PRIu64 " refused, %" PRIu64 " too old",
                   now->sent, now->refused, now->expired);
    if (now->refused > before.refused)
        log_warning("the server refused %" PRIu64 " samples", now->refused - before.refused);
    if (now->expired > before.expired)
        log_warning("left out %" PRIu64 " samples older than %s; raise max-age if the server takes "
                    "older ones",
                    now->expired - before.expired, format_span(pusher->config->max_age).text);
    if (!pusher->config->once)
        return r;
    log_info("sent %" PRIu64 " samples", now->sent - before.sent);
    if (r >= 0 && now->sent == before.sent && now->refused > before.refused)
        return error_set(error, -ECOMM, "the server refused everything");
    return r;
}

static int follow(Pusher *pusher, Error *error) {
    log_info("sending %s to %s", pusher->config->store, pusher->config->server.url);
    sd_notify(false, "READY=1");
    int r = 0;
    while (r >= 0) {
        nsec_t next_at = clock_now(CLOCK_MONOTONIC) + ROUND_PROFILE_SPAN;
        r = catch_up(pusher, error);
        if (r >= 0)
            r = pause_for(next_at - clock_now(CLOCK_MONOTONIC));
    }
    return r == -ECANCELED ? 0 : r;
}

int pusher_run(const PusherConfig *config, Error *error) {
    const struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop, NULL);
    (void)signal(SIGPIPE, SIG_IGN);

    ClientConfig server_config = config->server;
    server_config.abandon = stop_is_overdue;
    CLEANUP(client_freep) Client *server = NULL;
    int r = client_new(&server_config, &server, error);
    if (r < 0)
        return r;
    Pusher pusher = {config, server, .burst_limit = 1};
    CLEANUP(closep) int fd = push_state_open(config->state, config->store, &pusher.state, error);
    if (fd < 0)
        return fd;
    pusher.state_fd = fd;
    /* Another protocol cuts the round into other requests, so it is sent from its start. */
    if (pusher.state.protocol != config->server.protocol->number)
        push_state_reset_round(&pusher.state);
    pusher.state.protocol = config->server.protocol->number;
    r = config->once ? catch_up(&pusher, error) : follow(&pusher, error);
    return r == -ECANCELED ? error_set(error, r, "stopped before everything was sent") : r;
}
