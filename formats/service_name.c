#include "formats/service_name.h"

#include <stdio.h>

#include "base/macro.h"
#include "formats/pod_name.h"
#include "query/cgroup_path.h"

#define KTHREADD_PID 2
#define DIGITS "0123456789"

static ServiceName name_of(const char *text, size_t length) {
    ServiceName name;
    (void)snprintf(name.text, sizeof(name.text), "%.*s", (int)MIN(length, sizeof(name.text)), text);
    return name;
}

static ServiceName service_of_pod(const CgroupInfo *cgroup, const char *host) {
    ServiceName name = name_of(cgroup->pod, strlen(cgroup->pod));
    pod_name_cut_to_workload(name.text, cgroup->path ?: "", host ?: "");
    return name;
}

/* Such as run-u12.service and run-r5f0c….service, which systemd-run names anew each time. */
static bool is_transient(const char *unit) {
    const char *rest = startswith(unit, "run-");
    return rest && strchr("upr", rest[0]) && strpbrk(rest, DIGITS) &&
           streq(rest + 1 + strspn(rest + 1, DIGITS "abcdefi-"), ".service");
}

/* Empty for scopes (logins, containers), and for a container runtime's service that holds its
 * containers' cgroups. A template's instances are one: "sshd@.service". */
static ServiceName service_of_cgroup(const char *path) {
    PathPiece unit = cgroup_path_unit(path), container = cgroup_path_container(path);
    if (unit.length == 0 || (container.length > 0 && container.text >= unit.text))
        return (ServiceName){""};
    ServiceName name = name_of(unit.text, unit.length);
    if (!endswith(name.text, ".service") || is_transient(name.text))
        return (ServiceName){""};
    char *instance = strchr(name.text, '@');
    if (instance)
        memcpy(instance, "@.service", sizeof("@.service"));
    return name;
}

const char *service_app_of(const ProcessInfo *process) {
    if (!process || process->pid == KTHREADD_PID ||
        (process->parent_pid == KTHREADD_PID && isempty(process->executable)))
        return "kernel";
    if (!isempty(process->app))
        return process->app;
    return isempty(process->name) ? FRAME_NAME_UNKNOWN : process->name;
}

ServiceName service_name_of(const Sample *sample) {
    const CgroupInfo *cgroup = sample->cgroup;
    const char *app = service_app_of(sample->process);
    ServiceName service = {""};
    if (cgroup && !isempty(cgroup->pod))
        service = service_of_pod(cgroup, sample->host);
    else if (cgroup && cgroup->path)
        service = service_of_cgroup(cgroup->path);
    return isempty(service.text) ? name_of(app, strlen(app)) : service;
}
