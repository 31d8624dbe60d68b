#include "cli/common/invoker.h"

#include <grp.h>
#include <pwd.h>

#include "base/log.h"
#include "base/units.h"

Invoker invoker_from_environment(void) {
    const char *uid_text = getenv("SUDO_UID"), *gid_text = getenv("SUDO_GID");
    uint64_t uid, gid;
    if (geteuid() != 0 || !uid_text || !gid_text ||
        parse_unsigned(uid_text, UINT32_MAX - 1, &uid) < 0 ||
        parse_unsigned(gid_text, UINT32_MAX - 1, &gid) < 0 || uid == 0)
        return (Invoker){0};
    return (Invoker){true, uid, gid};
}

int invoker_become(const Invoker *invoker) {
    if (!invoker->known)
        return 0;
    const struct passwd *user = getpwuid(invoker->uid);
    if ((user ? initgroups(user->pw_name, invoker->gid) : setgroups(0, NULL)) < 0 ||
        setgid(invoker->gid) < 0 || setuid(invoker->uid) < 0)
        return negative_errno();
    /* sudo made these root's. */
    if (user &&
        (setenv("HOME", user->pw_dir, true) < 0 || setenv("USER", user->pw_name, true) < 0 ||
         setenv("LOGNAME", user->pw_name, true) < 0))
        return negative_errno();
    return 0;
}

void invoker_give(const Invoker *invoker, const Output *output) {
    if (invoker->known && output->target && lchown(output->target, invoker->uid, invoker->gid) < 0)
        log_warning_errno(negative_errno(), "%s belongs to root: %m", output->path);
}
