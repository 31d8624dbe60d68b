#include "runtimes/v8/versions.h"

/* A major version of Node keeps its version of V8, at least once it has long-term support. */
/* clang-format off */
static const V8Version versions[] = {
    /* V8   Node header own    data positions flags size literals shared */
    {10, 2, 18,  V8_CODE_HEADER_SIZE_IN_18,
                        true,  16,  24,       48,   40,  2,       6, .has_debug_info = true},
    {11, 3, 20,  16,    false, 16,  24,       48,   56,  2,       6, .has_debug_info = true},
    {12, 4, 22,  32,    false, 8,   16,       48,   52,  2,       6},
    {13, 6, 24,  32,    false, 8,   16,       52,   56,  3,       7,
     .wraps_shared = true, .has_untagged_flags = true, .has_known_translations = true},
    {14, 1, 25,  32,    false, 8,   16,       52,   56,  3,       7,
     .wraps_shared = true, .has_untagged_flags = true, .has_breakable_bit = true},
    {14, 6, 26,  32,    false, 8,   16,       52,   56,  3,       7,
     .wraps_shared = true, .has_untagged_flags = true, .has_breakable_bit = true},
};
/* clang-format on */

static V8Facts read_facts(Cursor facts) {
    V8Facts found = {0};
    cursor_read(&facts, &found, sizeof(found));
    return found;
}

static const V8Version *find_version(const V8Facts *facts) {
    for (size_t i = 0; i < ELEMENTSOF(versions); i++)
        if (versions[i].major == facts->major && versions[i].minor == facts->minor)
            return &versions[i];
    return NULL;
}

static bool is_confirmed(const V8Version *version, const uint32_t *constants) {
    const uint32_t expected[V8_CONSTANT_COUNT] = {
        [V8_CODE_FLAGS] = version->code_flags_at,
        [V8_CODE_SIZE] = version->code_size_at,
        [V8_STREAM_HEADER_SIZE] = version->header_size,
        [V8_LITERALS_INDEX] = version->literals_index,
        [V8_CALLS_INDEX] = version->shared_index + 1,
        [V8_SCRIPT_NAME] = V8_SCRIPT_NAME_AT,
        [V8_MAP_TYPE] = V8_MAP_TYPE_AT,
    };
    for (int i = 0; i < V8_CONSTANT_COUNT; i++)
        if (expected[i] && constants[i] && constants[i] != expected[i])
            return false;
    return true;
}

static struct v8_layout make_layout(const V8Version *version, const uint32_t *constants) {
    bool has_data = constants[V8_REGEXP_DATA_TYPE];
    return (struct v8_layout){
        .shared_type = constants[V8_SHARED_TYPE],
        .script_type = constants[V8_SCRIPT_TYPE],
        .scope_type = constants[V8_SCOPE_TYPE],
        .regexp_type = constants[has_data ? V8_REGEXP_DATA_TYPE : V8_REGEXP_TYPE],
        .function_shared_at = constants[V8_FUNCTION_SHARED],
        .shared_name_at = constants[V8_SHARED_NAME],
        .shared_script_at = constants[V8_SHARED_SCRIPT],
        .shared_id_at = constants[V8_SHARED_FLAGS] + sizeof(uint32_t),
        .scope_flags_shift = version->has_untagged_flags ? 0 : 32,
        .scope_locals_at = (constants[V8_SCOPE_FIRST_LOCAL] + 1ULL) * sizeof(uint64_t),
        .regexp_source_at = constants[has_data ? V8_REGEXP_DATA_SOURCE : V8_REGEXP_SOURCE],
        .wasm_marker = constants[V8_WASM_FRAME] * 2,
        .regexp_marker = constants[V8_REGEXP_FRAME] * 2,
        .has_debug_info = version->has_debug_info,
    };
}

int v8_lay_out(Cursor facts, V8Build *ret, Error *error) {
    V8Facts found = read_facts(facts);
    const V8Version *version = find_version(&found);
    if (!found.major)
        return error_set(error, -EPROTO, "its file has none of V8's symbols");
    if (!version)
        return error_set(error, -EPROTO, "V8 %u.%u is not a known version", found.major,
                         found.minor);
    for (int i = 0; i < V8_REQUIRED_CONSTANTS; i++)
        if (!found.constants[i])
            return error_set(error, -EPROTO, "this build lacks V8's constants for debuggers");
    if (found.constants[V8_TAGGED_SIZE] != sizeof(uint64_t))
        return error_set(error, -EPROTO, "this build of V8 compresses its pointers");
    if (!is_confirmed(version, found.constants))
        return error_set(error, -EPROTO, "this build of V8 %u.%u has an unknown layout",
                         found.major, found.minor);
    if (found.builtins.start >= found.builtins.end)
        return error_set(error, -EPROTO, "V8's builtins cannot be found in its file");
    *ret = (V8Build){make_layout(version, found.constants), version, found.constants[V8_CODE_TYPE],
                     found.constants[V8_BASELINE_KIND]};
    return 0;
}

AddressRange v8_builtins(Cursor facts) {
    V8Build build;
    return v8_lay_out(facts, &build, NULL) >= 0 ? read_facts(facts).builtins : (AddressRange){0};
}

void v8_title(Cursor facts, Buffer *out) {
    V8Facts found = read_facts(facts);
    const V8Version *version = find_version(&found);
    if (version)
        buffer_printf(out, "Node %u", version->node);
    else if (found.major)
        buffer_printf(out, "Node with V8 %u.%u", found.major, found.minor);
    else
        buffer_append_text(out, "Node");
}
