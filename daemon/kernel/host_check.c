#include "daemon/kernel/host_check.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/log.h"
#include "base/privileges.h"
#include "daemon/kernel/cgroup_mount.h"

#define KERNEL(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))
#ifdef ARCH_ARM64
#define BUILT_FOR "aarch64"
#else
#define BUILT_FOR "x86_64"
#endif
#define BTF_PATH "/sys/kernel/btf/vmlinux"

static uint64_t parse_kernel_version(const char *text) {
    uint64_t version = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        uint64_t number = strtoul(text, &end, 10);
        version = version << 16 | MIN(number, UINT16_MAX);
        text = *end == '.' ? end + 1 : "";
    }
    return version;
}

bool kernel_is_unsafe(const char *release, const char *version) {
    uint64_t kernel = parse_kernel_version(release);
    const char *debian = strstr(version, "Debian ");
    uint64_t packaged = debian ? parse_kernel_version(debian + strlen("Debian ")) : 0;
    if (packaged >> 16 == kernel >> 16)
        kernel = MAX(kernel, packaged);
    return (kernel >= KERNEL(5, 19, 0) && kernel < KERNEL(6, 1, 36)) ||
           (kernel >= KERNEL(6, 2, 0) && kernel < KERNEL(6, 3, 10));
}

static int check_kernel_safety(Error *finding) {
    struct utsname names = {0};
    uname(&names);
    if (kernel_is_unsafe(names.release, names.version))
        return error_set(finding, -ENOTSUP,
                         "Linux %s can lock up when a profiler reads a stack; upgrade to 6.1.36, "
                         "6.3.10 or later, or pass --allow-unsafe-kernel if yours has that fix",
                         names.release);
    return error_set(finding, 0, "Linux %s", names.release);
}

/* An emulator of programs, such as qemu-user, makes up uname() but not this file. Linux 6.1 has it.
 */
static int check_cpu(Error *finding) {
    char room[32];
    const char *kernel = file_read_start(AT_FDCWD, "/proc/sys/kernel/arch", room, sizeof(room));
    if (kernel && !startswith(kernel, BUILT_FOR))
        return error_set(finding, -ENOEXEC,
                         "this retroprof is built for " BUILT_FOR ", but the kernel runs on %.*s; "
                         "install the package or pull the image for that architecture",
                         (int)strcspn(kernel, "\n"), kernel);
    return error_set(finding, 0, BUILT_FOR);
}

static int check_btf(Error *finding) {
    if (access(BTF_PATH, F_OK) < 0)
        return error_set(
            finding, -ENOTSUP,
            "the kernel has no BTF (" BTF_PATH " is missing); boot Linux 5.10 or "
            "later built with CONFIG_DEBUG_INFO_BTF, as the distributions' kernels are");
    return error_set(finding, 0, BTF_PATH);
}

static int check_privileges(Error *finding) {
    uint64_t held = privileges_held(), both = CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON);
    if ((held & both) != both)
        return error_set(finding, -EPERM,
                         "profiling needs the privileges CAP_BPF and CAP_PERFMON; run as root, "
                         "for example with sudo, or give a container these capabilities");
    return error_set(finding, 0, "CAP_BPF and CAP_PERFMON");
}

static int check_process_access(Error *finding) {
    uint64_t needed = CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) |
                      CAPABILITY(CAP_CHECKPOINT_RESTORE) | CAPABILITY(CAP_SYSLOG);
    if ((privileges_held() & needed) != needed)
        return error_set(finding, -EPERM,
                         "frames of other users' processes, deleted files or the kernel will have "
                         "no names; run as root, or grant CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, "
                         "CAP_CHECKPOINT_RESTORE and CAP_SYSLOG");
    return error_set(finding, 0, "other users' processes and the kernel's symbols");
}

static int check_proc(Error *finding) {
    char ours[16] = "", expected[16];
    (void)snprintf(expected, sizeof(expected), "%d", getpid());
    if (readlink("/proc/self", ours, sizeof(ours) - 1) < 0 || !streq(ours, expected))
        return error_set(finding, -ENOENT,
                         "/proc is missing or shows another pid namespace; mount this one's");
    return error_set(finding, 0, "mounted for this pid namespace");
}

static int check_pid_namespace(Error *finding) {
    /* Only the initial namespace has kernel threads, and the first of them is always pid 2. */
    CLEANUP(buffer_clear) Buffer name = {0};
    if (file_read(AT_FDCWD, "/proc/2/comm", 64, &name) < 0 ||
        !streq(buffer_text(&name), "kthreadd\n"))
        return error_set(
            finding, -EXDEV,
            "only the processes of this pid namespace can be profiled; to see the "
            "whole host, start the container with --pid=host, or the pod with hostPID");
    return error_set(finding, 0, "the host's");
}

static int check_cgroups(Error *finding) {
    CLEANUP(cgroup_mount_clear) CgroupMount mount = {.fd = -1};
    if (cgroup_mount_find(&mount) < 0)
        return error_set(finding, -ENOENT,
                         "no cgroup v2 mount: units come from systemd's v1 hierarchy, and --cgroup "
                         "cannot limit recording");
    if (cgroup_v1_is_in_use())
        return error_set(finding, -ENOENT,
                         "the cgroup v2 mount at %s is unused: units come from systemd's v1 "
                         "hierarchy, and --cgroup cannot limit recording to them",
                         mount.folder);
    if (!mount.is_whole)
        return error_set(finding, -EXDEV,
                         "%s shows only a part of the host's cgroups, so others get relative "
                         "paths; start the container with --cgroupns=host, or mount the host's "
                         "/sys/fs/cgroup",
                         mount.folder);
    return error_set(finding, 0, "v2 at %s", mount.folder);
}

/* The kubelet sets this variable in every container. */
static int check_pod_names(Error *finding) {
    if (!getenv("KUBERNETES_SERVICE_HOST"))
        return error_set(finding, 0, "from /var/log, on a Kubernetes node");
    if (access("/var/log/pods", R_OK) < 0 || access("/var/log/containers", R_OK) < 0)
        return error_set(finding, -ENOENT,
                         "pods or their containers will have no names; mount the node's "
                         "/var/log/pods and /var/log/containers");
    return error_set(finding, 0, "from the node's /var/log");
}

const HostCheck host_checks[] = {
    {"architecture", true, check_cpu},
    {"privileges", true, check_privileges},
    {"kernel", true, check_kernel_safety},
    {"BTF", true, check_btf},
    {"/proc", true, check_proc},
    {"names", false, check_process_access},
    {"pid namespace", false, check_pid_namespace},
    {"cgroups", false, check_cgroups},
    {"pod names", false, check_pod_names},
    {0},
};

int host_check_essentials(bool allow_unsafe_kernel, Error *error) {
    for (const HostCheck *check = host_checks; check->run; check++) {
        if (!check->essential || (allow_unsafe_kernel && check->run == check_kernel_safety))
            continue;
        Error finding;
        int r = check->run(&finding);
        if (r < 0)
            return error_set(error, r, "%s", finding.message);
    }
    return 0;
}

int host_check_all(bool allow_unsafe_kernel, Error *error) {
    int r = host_check_essentials(allow_unsafe_kernel, error);
    for (const HostCheck *check = host_checks; r >= 0 && check->run; check++) {
        Error finding;
        if (!check->essential && check->run(&finding) < 0)
            log_warning("%s", finding.message);
    }
    return r;
}
