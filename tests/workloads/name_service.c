/* Preloaded, it stands for a directory that knows one user who is not in /etc/passwd. */
#include <pwd.h>
#include <stdio.h>

#define DIRECTORY_UID 54321

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int getpwuid_r(uid_t uid, struct passwd *entry, char *strings, size_t size, struct passwd **found) {
    (void)snprintf(strings, size, "directory-user");
    *entry = (struct passwd){.pw_name = strings, .pw_uid = uid};
    *found = uid == DIRECTORY_UID ? entry : NULL;
    return 0;
}
