#include "runtimes/hotspot/vm.h"

#include "base/frame.h"
#include "base/units.h"
#include "runtimes/hotspot/java_name.h"

#define MAX_FLAGS 4096
#define ALLOWANCE_PER_SAMPLE MIB
#define ALLOWANCE_SAVED (64 * MIB)
#define CODE_CACHE_MAX_SIZE (4 * GIB)
#define MAX_SEGMENT_SHIFT 16

static void lay_out_interpreter(unsigned release, struct hotspot_layout *layout) {
#ifdef ARCH_ARM64
    layout->bytecode_slot = release == 8 ? -7 : -9;
    layout->sender_register = release < 20 ? 13 : 19;
#else
    layout->bytecode_slot = release == 8 ? -7 : -8;
#endif
}

int vm_open(int memory_fd, const VmLibrary *library, Vm **ret, Error *error) {
    CLEANUP(vm_freep) Vm *vm = calloc(1, sizeof(*vm));
    if (!vm)
        return error_out_of_memory(error);
    vm->remote.fd = memory_fd;
    vm->remote.allowance = ALLOWANCE_SAVED;
    vm->routine_list = library->routine_list;
    vm->layout.library_start = library->start;
    vm->layout.library_end = library->end;

    CLEANUP(vm_tables_clear) VmTables tables = {0};
    int r = vm_tables_read(&vm->remote, library, &tables);
    if (r < 0)
        return error_set(error, r, "cannot read HotSpot's tables: %m");
    r = vm_schema_resolve(&tables, &vm->schema, &vm->layout, error);
    if (r < 0)
        return r;
    uint64_t version = vm->schema.major_version;
    vm->release = version ? remote_uint(&vm->remote, version, sizeof(uint32_t)) : 8;
    lay_out_interpreter(vm->release, &vm->layout);
    *ret = TAKE_PTR(vm);
    return 0;
}

void vm_free(Vm *vm) {
    free(vm);
}

static void add_heap(Vm *vm, uint64_t address, size_t index, struct hotspot_layout *layout) {
    Remote *remote = &vm->remote;
    const VmRoots *roots = &vm->schema.roots;
    struct hotspot_heap heap = {
        .start = remote_field(remote, address + roots->memory.offset, roots->space_start),
        .end = remote_field(remote, address + roots->memory.offset, roots->space_end),
        .segment_map =
            remote_field(remote, address + roots->segment_map.offset, roots->space_start),
    };
    layout->heaps[index] = heap;
    layout->segment_shift = remote_field(remote, address, roots->segment_shift);
    layout->code_start = index == 0 ? heap.start : MIN(layout->code_start, heap.start);
    layout->code_end = index == 0 ? heap.end : MAX(layout->code_end, heap.end);
}

static bool find_code(Vm *vm, struct hotspot_layout *layout) {
    Remote *remote = &vm->remote;
    const VmRoots *roots = &vm->schema.roots;
    uint64_t heaps = roots->only_heap, count = 1;
    if (!heaps) {
        uint64_t list = remote_word(remote, roots->heaps);
        heaps = remote_field(remote, list, roots->list_items);
        count = remote_field(remote, list, roots->list_length);
    }
    for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++)
        add_heap(vm, remote_word(remote, heaps + i * sizeof(uint64_t)), i, layout);

    layout->call_stub_return = remote_word(remote, roots->call_stub_return);
    layout->collection_count =
        remote_word(remote, roots->java_heap) + roots->collection_count.offset;
    uint64_t queue = remote_word(remote, roots->interpreter);
    if (queue) {
        layout->interpreter_start = remote_field(remote, queue, roots->queue_start);
        layout->interpreter_end =
            layout->interpreter_start + remote_field(remote, queue, roots->queue_length);
    }
    return !remote->failed && layout->segment_shift <= MAX_SEGMENT_SHIFT &&
           layout->code_end - layout->code_start <= CODE_CACHE_MAX_SIZE;
}

void vm_refresh(Vm *vm, size_t sample_count) {
    vm->remote.allowance =
        MIN(vm->remote.allowance, ALLOWANCE_SAVED) + sample_count * ALLOWANCE_PER_SAMPLE;
    if (vm->settled)
        return;
    /* The interpreter grows as it is generated. A second Java thread shows that it has run. */
    remote_begin(&vm->remote);
    bool started = remote_uint(&vm->remote, vm->schema.roots.thread_count, sizeof(uint32_t)) > 1;
    struct hotspot_layout layout = vm->layout;
    if (find_code(vm, &layout)) {
        vm->layout = layout;
        vm->settled = started;
    }
}

void vm_append_symbol(Vm *vm, uint64_t symbol, Buffer *out) {
    size_t start = out->bytes.count;
    size_t length = remote_field(&vm->remote, symbol, vm->schema.symbol.length);
    length = MIN(length, FRAME_NAME_MAX);
    /* Class files encode even U+0000 without a zero byte. */
    if (!remote_append(&vm->remote, symbol + vm->schema.symbol.body.offset, length, out) ||
        length == 0 || memchr(out->bytes.items + start, 0, length))
        vm->remote.failed = true;
}

uint64_t vm_pool_symbol(Vm *vm, uint64_t pool, uint16_t index) {
    return remote_word(&vm->remote, pool + vm->layout.pool_size + index * sizeof(uint64_t)) & ~1ULL;
}

int vm_append_class_name(Vm *vm, uint64_t klass, Buffer *out) {
    CLEANUP(buffer_clear) Buffer symbol = {0};
    remote_begin(&vm->remote);
    vm_append_symbol(vm, remote_field(&vm->remote, klass, vm->layout.class_name), &symbol);
    if (vm->remote.failed || !buffer_text(&symbol))
        return -EFAULT;
    java_name_class(out, buffer_text(&symbol));
    return 0;
}

size_t vm_read_flags(Vm *vm, const VmFlag *flags, size_t count) {
    Remote *remote = &vm->remote;
    const VmHeapSchema *schema = &vm->schema.heap;
    uint64_t entry = remote_word(remote, schema->flags);
    uint64_t entry_count = remote_word(remote, schema->flag_count);
    size_t found = 0;

    for (size_t i = 0; i < MIN(entry_count, MAX_FLAGS); i++, entry += schema->flag_size) {
        char name[32];
        uint64_t name_address = remote_field(remote, entry, schema->flag_name);
        if (!name_address || !remote_string(remote, name_address, name, sizeof(name)))
            break;
        for (const VmFlag *flag = flags; flag < flags + count; flag++) {
            if (!streq(name, flag->name))
                continue;
            *flag->value = remote_uint(remote, remote_field(remote, entry, schema->flag_value), 1);
            found += !remote->failed;
        }
    }
    return found;
}

uint32_t vm_read_unsigned5(const Vm *vm, Cursor *cursor) {
    /* A byte of 192 or more has a successor. From JDK 20 on no byte is 0. */
    const uint32_t excluded = vm->release >= 20;
    uint32_t sum = 0;
    for (int i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(cursor);
        if (byte < excluded)
            cursor_fail(cursor);
        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return cursor->failed ? 0 : sum;
}
