#include <sys/mman.h>

#include "base/file.h"
#include "runtimes/hotspot/loop_end.h"
#include "runtimes/hotspot/vm.h"
#include "tests/unit/unit.h"

#define MEMORY_SIZE 8192

static int random_memory(uint8_t bytes[static MEMORY_SIZE], uint64_t seed) {
    for (size_t i = 0; i < MEMORY_SIZE; i++)
        bytes[i] = random_next(&seed);
    int fd = memfd_create("memory", 0);
    assert_int_equal(file_write_all(fd, bytes, MEMORY_SIZE), 0);
    return fd;
}

static void test_reads_give_the_memory_or_fail_with_zeros(void **state) {
    static uint8_t memory[MEMORY_SIZE], zeros[1024];
    CLEANUP(closep) int fd = random_memory(memory, 1);
    Remote remote = {.fd = fd, .allowance = UINT64_MAX};
    uint64_t seed = 2;

    for (int round = 0; round < 5000; round++) {
        uint8_t out[sizeof(zeros)];
        size_t address = REMOTE_BLOCK_SIZE + random_below(&seed, MEMORY_SIZE);
        size_t size = 1 + random_below(&seed, sizeof(out));
        bool exists = address + size <= MEMORY_SIZE;
        assert_int_equal(remote_read(&remote, address, out, size), exists);
        assert_memory_equal(out, exists ? memory + address : zeros, size);
        if (!exists) {
            assert_false(remote_read(&remote, REMOTE_BLOCK_SIZE, out, 1));
            remote_begin(&remote);
        }
    }
}

static void test_reads_stop_at_the_allowance(void **state) {
    static uint8_t memory[MEMORY_SIZE];
    CLEANUP(closep) int fd = random_memory(memory, 3);
    CLEANUP(buffer_clear) Buffer out = {0};
    Remote remote = {.fd = fd, .allowance = 3000};
    assert_true(remote_append(&remote, 1024, 2000, &out));
    assert_false(remote_append(&remote, 1024, 2000, &out));
    assert_int_equal(out.bytes.count, 2000);
}

static void test_garbage_is_refused_with_a_reason(void **state) {
    static uint8_t memory[MEMORY_SIZE];
    CLEANUP(closep) int fd = random_memory(memory, 4);
    Vm *vm = NULL;
    Error error;
    assert_int_equal(vm_open(fd, &(VmLibrary){.structs = 1024, .types = 2048}, &vm, &error),
                     -EFAULT);
    assert_non_null(startswith(error.message, "cannot read HotSpot's tables"));
}

static void test_unsigned5_in_both_encodings(void **state) {
    static const struct {
        size_t release;
        const char *bytes;
        size_t size, value;
    } cases[] = {
        {17, "\x00", 1, 0},       {17, "\xbf", 1, 191},
        {17, "\xc0\x00", 2, 192}, {17, "\xff\xbf", 2, 12479},
        {21, "\x01", 1, 0},       {21, "\xbf", 1, 190},
        {21, "\xc0\x01", 2, 191}, {21, "\xc0\xc0\x01", 3, 191 + 191 * 64},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        Cursor cursor = cursor_of(cases[i].bytes, cases[i].size);
        assert_int_equal(vm_read_unsigned5(&(Vm){.release = cases[i].release}, &cursor),
                         cases[i].value);
        assert_false(cursor.failed || cursor_left(&cursor) > 0);
    }
}

static void test_a_loop_ends_at_the_jump_back_after_its_poll(void **state) {
    static const struct {
        uint8_t text[LOOP_END_MAX_SIZE];
        size_t size;
    } cases[] = {
        {"\x85\x05\x00\x00\x00\x0b\x49\x83\xfa\x01\x7d\xe0", 12}, /* test; cmp; jge back */
        {"\x41\x85\x02\x0f\x8d\x00\xff\xff\xff", 9},              /* test; jge far back */
        {"\x41\x85\x02\x7d\x10", 0},                              /* a jump ahead */
        {"\x48\x8b\xc2\x7d\xe0", 0},                              /* no poll */
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        assert_int_equal(loop_end_size(cases[i].text), cases[i].size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reads_give_the_memory_or_fail_with_zeros),
        cmocka_unit_test(test_reads_stop_at_the_allowance),
        cmocka_unit_test(test_garbage_is_refused_with_a_reason),
        cmocka_unit_test(test_unsigned5_in_both_encodings),
        cmocka_unit_test(test_a_loop_ends_at_the_jump_back_after_its_poll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
