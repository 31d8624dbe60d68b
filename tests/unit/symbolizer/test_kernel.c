#include "symbolizer/kernel.h"
#include "tests/unit/scratch.h"

#define CORE                                 \
    "ffffffff81000000 T _stext\n"            \
    "ffffffff81000000 T startup_64\n"        \
    "ffffffff810000f0 T __pfx_schedule\n"    \
    "ffffffff81000100 T schedule\n"          \
    "ffffffff81000200 t try_charge.isra.0\n" \
    "ffffffff81000300 T __ia32_sys_getpid\n" \
    "ffffffff81000300 T __x64_sys_getpid\n"  \
    "ffffffff81000400 T _etext\n"            \
    "ffffffff81000500 D jiffies\n"

static KernelSymbols *load(void **state, const char *kallsyms) {
    KernelSymbols *symbols = NULL;
    write_text(scratch_path(state, "kallsyms").text, O_TRUNC, kallsyms);
    assert_int_equal(kernel_symbols_load(scratch_path(state, "kallsyms").text, &symbols), 0);
    return symbols;
}

static void assert_frame(KernelSymbols *symbols, uint64_t address, const char *name,
                         const char *module) {
    const Frame *frame = kernel_symbols_frame(symbols, address);
    assert_string_equal(frame ? frame->name : "(none)", name);
    assert_string_equal(frame ? frame->module : "(none)", module);
}

static void test_names_code_only(void **state) {
    CLEANUP(kernel_symbols_freep)
    KernelSymbols *symbols = load(state, CORE "ffffffffc0002000 t ext4_sync\t[ext4]\n"
                                              "ffffffffc0001000 t xfs_read\t[xfs]\n");
    assert_false(kernel_symbols_hidden(symbols));
    assert_frame(symbols, 0xffffffff81000000, "startup_64", "kernel");
    assert_frame(symbols, 0xffffffff810001ff, "schedule", "kernel");
    assert_frame(symbols, 0xffffffff81000200, "try_charge", "kernel");
    assert_frame(symbols, 0xffffffff81000310, "__x64_sys_getpid", "kernel");
    assert_frame(symbols, 0xffffffffc0001010, "xfs_read", "xfs");
    assert_frame(symbols, 0xffffffffc0002010, "ext4_sync", "ext4");
    assert_null(kernel_symbols_frame(symbols, 0xffffffff80ffffff));
    assert_null(kernel_symbols_frame(symbols, 0xffffffff81000500));
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc1000000));
}

static void test_hidden_addresses(void **state) {
    CLEANUP(kernel_symbols_freep) KernelSymbols *symbols = load(state, "00000000 T schedule\n");
    assert_true(kernel_symbols_hidden(symbols));
    assert_null(kernel_symbols_frame(symbols, 0xffffffff81000100));
}

static void test_programs_come_and_go(void **state) {
    CLEANUP(kernel_symbols_freep)
    KernelSymbols *symbols = load(state, CORE "ffffffffc0001000 t bpf_prog_old\t[bpf]\n");
    assert_int_equal(kernel_symbols_add(symbols, 0xffffffffc0001100, 0x40, "bpf_prog_new"), 0);
    assert_frame(symbols, 0xffffffffc0001010, "bpf_prog_old", "bpf");
    assert_frame(symbols, 0xffffffffc000113f, "bpf_prog_new", "bpf");
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc0001140));
    kernel_symbols_remove(symbols, 0xffffffffc0001000);
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc0001010));
}

static uint64_t size_if_first(const void *size, uint64_t address, const char *name) {
    return streq(name, "bpf_prog_first") ? *(const uint64_t *)size : 0;
}

static void test_programs_end_at_their_sizes(void **state) {
    CLEANUP(kernel_symbols_freep)
    KernelSymbols *symbols = load(state, CORE "ffffffffc0000000 t xfs_read\t[xfs]\n"
                                              "ffffffffc0001000 t bpf_prog_first\t[bpf]\n"
                                              "ffffffffc0002000 t bpf_prog_unsized\t[bpf]\n");
    kernel_symbols_size_programs(symbols, size_if_first, &(uint64_t){0x80});
    assert_frame(symbols, 0xffffffffc000107f, "bpf_prog_first", "bpf");
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc0001080));
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc0002000));

    assert_int_equal(kernel_symbols_add(symbols, 0xffffffffc0000f00, 0x2000, "bpf_prog_over"), 0);
    assert_frame(symbols, 0xffffffffc0001000, "bpf_prog_over", "bpf");
    assert_frame(symbols, 0xffffffffc0002000, "bpf_prog_over", "bpf");
}

static void test_refresh_follows_modules(void **state) {
    Path modules = scratch_path(state, "modules");
    write_text(modules.text, O_TRUNC, "fuse 4096 1 - Live 0xffffffffc0000000\n");
    CLEANUP(kernel_symbols_freep) KernelSymbols *symbols = load(state, CORE);
    write_text(scratch_path(state, "kallsyms").text, O_APPEND,
               "ffffffffc0001000 t xfs_read\t[xfs]\n");

    write_text(modules.text, O_TRUNC, "fuse 4096 2 - Live 0xffffffffc0000000\n");
    assert_int_equal(kernel_symbols_refresh(symbols), 0);
    assert_null(kernel_symbols_frame(symbols, 0xffffffffc0001000));

    write_text(modules.text, O_APPEND, "xfs 4096 0 - Live 0xffffffffc0001000\n");
    assert_int_equal(kernel_symbols_refresh(symbols), 0);
    assert_frame(symbols, 0xffffffffc0001000, "xfs_read", "xfs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_names_code_only),         SCRATCH_TEST(test_hidden_addresses),
        SCRATCH_TEST(test_programs_come_and_go),    SCRATCH_TEST(test_programs_end_at_their_sizes),
        SCRATCH_TEST(test_refresh_follows_modules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
