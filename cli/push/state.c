#include "cli/push/state.h"

#include <inttypes.h>
#include <jansson.h>
#include <pwd.h>
#include <sys/file.h>
#include <xxhash.h>

#include "base/file.h"

#define STATE_VERSION 1
#define STATE_SIZE 512

#define POSITION_FORMAT "[IIII]"
#define WINDOW_FORMAT "[IIII]"
#define STATE_FORMAT "si sI so so sI sI sI sI sI sI sI"

#define WINDOW_WORD(state, request) ((state)->done_ahead[(request) % PUSH_STATE_WINDOW / 64])
#define WINDOW_BIT(request) (UINT64_C(1) << (request) % 64)

bool push_state_is_mid_round(const PushState *state) {
    uint64_t any = state->done;
    for (size_t i = 0; i < ELEMENTSOF(state->done_ahead); i++)
        any |= state->done_ahead[i];
    return any != 0;
}

void push_state_reset_round(PushState *state) {
    state->done = 0;
    memset(state->done_ahead, 0, sizeof(state->done_ahead));
}

bool push_state_is_done(const PushState *state, uint64_t request) {
    return WINDOW_WORD(state, request) & WINDOW_BIT(request);
}

void push_state_set_done(PushState *state, uint64_t request) {
    WINDOW_WORD(state, request) |= WINDOW_BIT(request);
    for (; push_state_is_done(state, state->done); state->done++)
        WINDOW_WORD(state, state->done) &= ~WINDOW_BIT(state->done);
}

/* Tells one store from another, by its real path. */
static int store_id(const char *store, uint64_t *ret, Error *error) {
    CLEANUP(freep) char *path = realpath(store, NULL);
    if (!path)
        return error_set(error, negative_errno(), "cannot open the store '%s': %m", store);
    *ret = (uint32_t)XXH3_64bits(path, strlen(path));
    return 0;
}

int push_state_default_path(const char *store, const char *url, const char *tenant, Buffer *path,
                            Error *error) {
    uint64_t id;
    int r = store_id(store, &id, error);
    if (r < 0)
        return r;
    const char *const destination[] = {url, tenant ?: ""};
    for (size_t i = 0; i < ELEMENTSOF(destination); i++)
        id = XXH3_64bits_withSeed(destination[i], strlen(destination[i]), id);

    const struct passwd *user = getpwuid(geteuid());
    const char *folder = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME") ?: user ? user->pw_dir : "";
    buffer_printf(path, "%s%s/retroprof", isempty(folder) ? home : folder,
                  isempty(folder) ? "/.local/state" : "");
    r = buffer_text(path) ? file_make_folders(buffer_text(path), 0700) : -ENOMEM;
    if (r < 0)
        return error_set(error, r, "cannot make a folder for the state file: %m; give --state");
    buffer_printf(path, "/push-%016" PRIx64, id);
    return buffer_text(path) ? 0 : error_out_of_memory(error);
}

static json_t *pack_position(const StorePosition *position) {
    return json_pack(POSITION_FORMAT, (json_int_t)position->file, (json_int_t)position->segment,
                     (json_int_t)position->batch, (json_int_t)position->until);
}

static bool unpack_position(json_t *json, StorePosition *ret) {
    json_int_t file, segment, batch, until;
    if (json_unpack(json, POSITION_FORMAT, &file, &segment, &batch, &until) < 0)
        return false;
    *ret = (StorePosition){file, segment, batch, until};
    return true;
}

int push_state_save(int fd, const PushState *state, Error *error) {
    const uint64_t *ahead = state->done_ahead;
    json_auto_t *json = json_pack(
        "{" STATE_FORMAT "s" WINDOW_FORMAT "si}", "version", STATE_VERSION, "store", state->store,
        "start", pack_position(&state->start), "end", pack_position(&state->end), "cutoff",
        state->cutoff, "done", state->done, "sent_until", state->sent_until, "sent", state->sent,
        "refused", state->refused, "expired", state->expired, "failures", state->failures,
        "done_ahead", ahead[0], ahead[1], ahead[2], ahead[3], "protocol", state->protocol);
    char sector[STATE_SIZE];
    size_t size = json_dumpb(json, sector, sizeof(sector), JSON_COMPACT);
    if (size == 0 || size >= sizeof(sector))
        return error_out_of_memory(error);
    memset(sector + size, ' ', sizeof(sector) - size);
    sector[sizeof(sector) - 1] = '\n';
    errno = ENOSPC;
    if (pwrite(fd, sector, sizeof(sector), 0) != sizeof(sector))
        return error_set(error, negative_errno(), "cannot write the state file: %m");
    return 0;
}

static bool parse_state(const char *text, PushState *state) {
    json_auto_t *json = json_loads(text, 0, NULL);
    json_t *start, *end;
    int version;
    /* The first release did not write the last two keys. */
    uint64_t *ahead = state->done_ahead;
    return json_unpack(json, "{" STATE_FORMAT "s?" WINDOW_FORMAT "s?i}", "version", &version,
                       "store", &state->store, "start", &start, "end", &end, "cutoff",
                       &state->cutoff, "done", &state->done, "sent_until", &state->sent_until,
                       "sent", &state->sent, "refused", &state->refused, "expired", &state->expired,
                       "failures", &state->failures, "done_ahead", &ahead[0], &ahead[1], &ahead[2],
                       &ahead[3], "protocol", &state->protocol) == 0 &&
           version == STATE_VERSION && unpack_position(start, &state->start) &&
           unpack_position(end, &state->end);
}

/* An empty file is a new one. */
static int load(int fd, const char *path, const char *store, PushState *ret, Error *error) {
    uint64_t id;
    int r = store_id(store, &id, error);
    if (r < 0)
        return r;
    CLEANUP(buffer_clear) Buffer content = {0};
    r = file_read_fd(fd, STATE_SIZE, &content);
    if (r < 0 && r != -EFBIG)
        return error_set(error, r, "cannot read the state file '%s': %m", path);

    PushState state = {.store = id};
    if (r < 0 || (content.bytes.count > 0 && !parse_state(buffer_text(&content), &state)))
        return error_set(error, -EBADMSG,
                         "'%s' is no state file of push, or is damaged; without it, push sends "
                         "everything within --max-age again",
                         path);
    if (state.store != id)
        return error_set(error, -EXDEV,
                         "the state file '%s' belongs to another store than '%s'; give each store "
                         "its own --state",
                         path, store);
    *ret = state;
    return 0;
}

int push_state_open(const char *path, const char *store, PushState *ret, Error *error) {
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    if (fd < 0)
        return error_set(error, negative_errno(), "cannot open the state file '%s': %m", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, negative_errno(),
                         "another push is using the state file '%s' (cannot lock it: %m)", path);
    int r = load(fd, path, store, ret, error);
    return r < 0 ? r : TAKE_FD(fd);
}

int push_state_read(const char *path, const char *store, PushState *ret, Error *error) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, negative_errno(), "cannot open the state file '%s': %m", path);
    return load(fd, path, store, ret, error);
}
