#include "tests/replay/live_thread.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/table.h"
#include "daemon/processes/procfs.h"
#include "symbolizer/index_build.h"
#include "symbolizer/worker/file_view.h"

static ProcfsMappings mappings;
static Table indexes; /* path -> Index * */

/* The vDSO has no file, but is the same in every process. */
static int open_file(const KernelMapping *mapping) {
    if (mapping->path[0] == '/')
        return open(mapping->path, O_RDONLY);
    int fd = memfd_create("vdso", 0);
    (void)file_write_all(fd, (const void *)getauxval(AT_SYSINFO_EHDR),
                         mapping->end - mapping->start);
    return fd;
}

static const Index *index_of(const KernelMapping *mapping, uint64_t *ret_bias) {
    bool is_elf = mapping->path[0] == '/' || streq(mapping->path, "[vdso]");
    Index **index = is_elf ? table_ensure(&indexes, mapping->path) : NULL;
    if (index && !*index) {
        CLEANUP(closep) int in = open_file(mapping), out = memfd_create("index", 0);
        CLEANUP(elf_file_clear) ElfFile file = {0};
        CLEANUP(file_view_close) Cursor bytes = {0};
        if (file_view_open(in, &bytes) >= 0 && elf_file_parse(&file, bytes) >= 0 &&
            index_build(&file, NULL, INDEX_EVERYTHING, &runtime_inspector, out) >= 0)
            index_open(out, index);
    }
    uint64_t address;
    if (!index || !*index ||
        index_mapping_address(*index, mapping->file_offset, mapping->end - mapping->start,
                              &address) < 0)
        return NULL;
    *ret_bias = mapping->start - address;
    return *index;
}

static bool look_up(uint64_t address, Place *ret) {
    ARRAY_FOREACH(mapping, &mappings) {
        if (address < mapping->start || address >= mapping->end)
            continue;
        uint64_t bias;
        const Index *index = index_of(mapping, &bias);
        ret->code.kind = index ? CODE_FILE : CODE_GENERATED;
        IndexFunction function = {0};
        if (index) {
            function = index_function(index, address - bias);
            ret->code.row = index_row(index, address - bias);
            AddressRange own = runtime_code_of_index(index, bias);
            if (address >= own.start && address < own.end)
                ret->code.kind = CODE_RUNTIME;
        }
        ret->frame =
            (Frame){.name = function.name ?: basename(mapping->path), .role = function.role};
        return true;
    }
    return false;
}

static void find_runtime(SavedSample *sample) {
    ARRAY_FOREACH(mapping, &mappings) {
        if (sample->runtime || !runtime_of_file_name(basename(mapping->path)))
            continue;
        sample->file = (RuntimeFile){.start = mapping->start, .end = mapping->end};
        sample->runtime =
            runtime_of_index(index_of(mapping, &sample->file.bias), &sample->file.facts);
    }
}

int live_thread_read_registers(SavedSample *sample) {
    pid_t tid = (pid_t)sample->tid;
    struct user_regs_struct at;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&at, sizeof(at)}) < 0)
        return negative_errno();
#ifdef ARCH_ARM64
    sample->position = (struct walk_position){at.pc, .interrupted = true};
    memcpy(sample->position.registers, &at, sizeof(sample->position.registers));
    struct iovec pointer = {&sample->thread_pointer, sizeof(sample->thread_pointer)};
    return ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &pointer) < 0 ? negative_errno() : 0;
#else
    sample->thread_pointer = at.fs_base;
    sample->position =
        (struct walk_position){at.rip,
                               {at.rax, at.rdx, at.rcx, at.rbx, at.rsi, at.rdi, at.rbp, at.rsp,
                                at.r8, at.r9, at.r10, at.r11, at.r12, at.r13, at.r14, at.r15},
                               .interrupted = true};
    return 0;
#endif
}

int live_thread_open(uint32_t pid, uint32_t tid, SavedSample *ret) {
    if (indexes.count == 0)
        indexes = STRING_TABLE_OF(Index *);
    procfs_mappings_clear(&mappings);
    *ret = (SavedSample){.pid = pid, .tid = tid, .look_up = look_up};
    ret->memory_fd = procfs_open(pid, "mem", O_RDONLY);
    int r = procfs_read_mappings(pid, &mappings);
    if (r >= 0)
        find_runtime(ret);
    return r;
}

int live_thread_stop(SavedSample *sample) {
    pid_t tid = (pid_t)sample->tid;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) < 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) < 0 ||
        waitpid(tid, NULL, __WALL) < 0)
        return negative_errno();
    return live_thread_read_registers(sample);
}
