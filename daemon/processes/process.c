#include "daemon/processes/process.h"

#include <stdio.h>
#include <sys/stat.h>

Process *process_new(uint32_t pid, ProcessNaming *naming) {
    Process *process = malloc(sizeof(*process));
    if (!process)
        return NULL;
    *process = (Process){
        .references = 1,
        .naming = naming,
        .info = {.pid = pid,
                 .parent_pid = ID_UNKNOWN,
                 .namespace_pid = ID_UNKNOWN,
                 .uid = ID_UNKNOWN,
                 .name = process->name},
        .recent_tid = pid,
    };
    return process;
}

Process *process_ref(Process *process) {
    process->references++;
    return process;
}

void process_unref(Process *process) {
    if (!process || --process->references > 0)
        return;
    if (process->runtime)
        process->runtime_free(process->runtime);
    address_space_unref(process->space);
    free(process->executable);
    free(process->app);
    free(process->command_line);
    free(process);
}

/* Unlike the files in it, a process's folder waits for none of its locks. */
static uint32_t look_up_user(uint32_t pid) {
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/%u", pid);
    struct stat folder;
    return stat(path, &folder) == 0 ? folder.st_uid : ID_UNKNOWN;
}

JobOwner process_job_owner(const Process *process) {
    const ProcessInfo *info = &process->info;
    return (JobOwner){info->uid == ID_UNKNOWN ? look_up_user(info->pid) : info->uid,
                      process->cgroup_key};
}

void process_describe(Process *process, const struct task_identity *task) {
    if (process->info.uid == task->uid &&
        strncmp(process->name, task->process_name, COMM_SIZE - 1) == 0)
        return;
    memcpy(process->name, task->process_name, COMM_SIZE - 1);
    process->is_kernel_thread = task->is_kernel_thread;
    process->info.uid = task->uid;
    process->info.user = users_name(&process->naming->users, task->uid);
    process->info.memo = (Memo){0};
}

void process_set_start(Process *process, uint64_t start_ticks) {
    nsec_t boot = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    process->start_ticks = start_ticks;
    /* Whole ticks, so that a restarted daemon works out the same time. */
    process->info.start_time = (boot / PROCFS_TICK + (nsec_t)start_ticks) * PROCFS_TICK;
    process->info.memo = (Memo){0};
}

void process_set_parent(Process *process, uint32_t parent_pid, uint32_t namespace_pid) {
    process->info.parent_pid = parent_pid;
    process->info.namespace_pid = namespace_pid;
    process->info.memo = (Memo){0};
}

static char *copy_of(const char *text) {
    return text ? strdup(text) : NULL;
}

/* Takes `text`. */
static void set_text(Process *process, char **owned, const char **shown, char *text) {
    free(*owned);
    *shown = *owned = text;
    process->info.memo = (Memo){0};
}

void process_set_executable(Process *process, const char *path) {
    set_text(process, &process->executable, &process->info.executable, copy_of(path));
}

void process_set_arguments(Process *process, Arguments arguments) {
    const AppPolicy *policy = process->naming->apps;
    set_text(process, &process->app, &process->info.app,
             app_name(policy, process->executable, arguments));
    if (policy->keep_command_lines)
        set_text(process, &process->command_line, &process->info.command_line,
                 app_command_line(arguments, COMMAND_LINE_MAX));
    process->has_arguments = true;
}

void process_inherit(Process *child, const Process *creator) {
    child->space = address_space_ref(creator->space);
    child->scan = SCAN_NOT_NEEDED;
    child->early_scans = creator->early_scans;
    child->has_arguments = creator->has_arguments;
    process_set_executable(child, creator->executable);
    set_text(child, &child->app, &child->info.app, copy_of(creator->app));
    set_text(child, &child->command_line, &child->info.command_line,
             copy_of(creator->command_line));
}

int process_map(Process *process, const Mapping *mapping) {
    if (mapping->file)
        process->likely_runtimes |= RUNTIME_BIT(runtime_of_file_name(mapping->file->module));
    return address_space_map(&process->space, mapping);
}
