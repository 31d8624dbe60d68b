/* Kubernetes names the pods of a workload called "shop" like this:
 *
 *   Deployment        shop-HASH-RANDOM
 *   DaemonSet, Job    shop-RANDOM
 *   CronJob           shop-TIME-RANDOM
 *   indexed Job       shop-INDEX-RANDOM, or shop-TIME-INDEX-RANDOM from a CronJob
 *   StatefulSet       shop-INDEX
 *   static pod        shop-NODE
 *
 * What comes before RANDOM is cut to 58 characters, so a long name loses its last dash, then HASH
 * or TIME, and then its own end. An indexed Job keeps -INDEX- and is cut before that. */
#include "formats/pod_name.h"

#include <strings.h>

#include "base/macro.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
/* What RANDOM and HASH are drawn from. */
#define ALPHABET "bcdfghjklmnpqrstvwxz2456789"

enum {
    PREFIX_MAX = 58,
    RANDOM_LENGTH = 5,
    HASH_MIN = 6,
    HASH_MAX = 10,
    TIME_MIN = 8,  /* in minutes */
    TIME_MAX = 10, /* in seconds, before Kubernetes 1.21 */
    INDEX_MAX = 5,
    STATEFUL_INDEX_MAX = 3, /* more digits are likelier part of a name, as in build-2024 */
    /* How much of a Job's name is in its pods' names whatever their index. */
    INDEXED_NAME_MAX = PREFIX_MAX - INDEX_MAX - 2,
    STATIC_UID_LENGTH = 32,
};

/* Removes a last "-PART" that consists of `least` to `most` characters of `alphabet`. */
static bool cut_suffix(char *name, const char *alphabet, size_t least, size_t most) {
    char *dash = strrchr(name, '-');
    if (!dash || dash == name)
        return false;
    size_t length = strlen(dash + 1);
    if (length < least || length > most || strspn(dash + 1, alphabet) != length)
        return false;
    *dash = '\0';
    return true;
}

/* Other pods' uids have dashes or underscores in them. */
static bool is_static(const char *cgroup_path) {
    for (const char *rest = cgroup_path; (rest = strstr(rest, "pod"));) {
        rest += strlen("pod");
        if (strspn(rest, HEX_DIGITS) == STATIC_UID_LENGTH)
            return true;
    }
    return false;
}

/* A node is named after its host, in lower case. Either of the two may have the domain. */
static bool cut_node(char *name, const char *host) {
    size_t length = strcspn(host, ".");
    for (char *dash = name; length > 0 && *dash && (dash = strchr(dash + 1, '-'));)
        if (strncasecmp(dash + 1, host, length) == 0 && strcspn(dash + 1, ".") == length) {
            *dash = '\0';
            return true;
        }
    return false;
}

/* For a name in which RANDOM follows the cut directly, without a dash. */
static bool cut_overlong(char *name) {
    if (strlen(name) != PREFIX_MAX + RANDOM_LENGTH || name[PREFIX_MAX - 1] == '-' ||
        strspn(name + PREFIX_MAX, ALPHABET) != RANDOM_LENGTH)
        return false;
    name[PREFIX_MAX] = '\0';
    if (!cut_suffix(name, ALPHABET, 1, HASH_MAX))
        cut_suffix(name, DIGITS, 1, TIME_MAX);
    return true;
}

static void cut_indexed_job(char *name) {
    bool is_long = strlen(name) >= INDEXED_NAME_MAX;
    if (is_long)
        name[INDEXED_NAME_MAX] = '\0';
    cut_suffix(name, DIGITS, is_long ? 0 : TIME_MIN, TIME_MAX);
}

void pod_name_cut_to_workload(char *pod, const char *cgroup_path, const char *host) {
    if ((is_static(cgroup_path) && cut_node(pod, host)) || cut_overlong(pod))
        return;
    if (!cut_suffix(pod, ALPHABET, RANDOM_LENGTH, RANDOM_LENGTH))
        cut_suffix(pod, DIGITS, 1, STATEFUL_INDEX_MAX);
    else if (cut_suffix(pod, DIGITS, 1, INDEX_MAX))
        cut_indexed_job(pod);
    else if (!cut_suffix(pod, ALPHABET, HASH_MIN, HASH_MAX))
        cut_suffix(pod, DIGITS, TIME_MIN, TIME_MAX);
}
