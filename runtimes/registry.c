#include "runtimes/registry.h"

extern const RuntimeOps perf_map_ops, hotspot_ops, python_ops, v8_ops, ruby_ops, php_ops,
    dotnet_ops, perl_ops, jruby_ops;

const RuntimeOps *const runtime_ops[RUNTIME_COUNT] = {
    [RUNTIME_PERF_MAP] = &perf_map_ops, [RUNTIME_HOTSPOT] = &hotspot_ops,
    [RUNTIME_PYTHON] = &python_ops,     [RUNTIME_V8] = &v8_ops,
    [RUNTIME_RUBY] = &ruby_ops,         [RUNTIME_PHP] = &php_ops,
    [RUNTIME_DOTNET] = &dotnet_ops,     [RUNTIME_PERL] = &perl_ops,
    [RUNTIME_JRUBY] = &jruby_ops,
};

/* A file's facts start with the number of their runtime. */
static void inspect(const InspectedFile *file, Buffer *facts) {
    FOREACH_RUNTIME(id) {
        buffer_u64(facts, id);
        if (runtime_ops[id]->inspect && runtime_ops[id]->inspect(file, facts))
            return;
        buffer_clear(facts);
    }
}

unsigned runtime_of_index(const Index *index, Cursor *ret_facts) {
    Cursor facts = index ? index_facts(index) : (Cursor){0};
    uint64_t id = cursor_u64(&facts);
    *ret_facts = cursor_slice(&facts, cursor_left(&facts));
    return id < RUNTIME_COUNT ? id : RUNTIME_NONE;
}

AddressRange runtime_code_of_index(const Index *index, uint64_t bias) {
    Cursor facts;
    const RuntimeOps *ops = runtime_ops[runtime_of_index(index, &facts)];
    AddressRange code = ops && ops->own_code ? ops->own_code(facts) : (AddressRange){0};
    return (AddressRange){code.start + bias, code.end + bias};
}

unsigned runtime_of_file_name(const char *module) {
    FOREACH_RUNTIME(id)
        if (runtime_ops[id]->has_file_name && runtime_ops[id]->has_file_name(module))
            return id;
    return RUNTIME_NONE;
}

static bool is_urgent(const char *module) {
    return runtime_of_file_name(module) != RUNTIME_NONE;
}

const Inspector runtime_inspector = {inspect, is_urgent};
