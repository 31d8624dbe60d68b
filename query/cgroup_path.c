#include "query/cgroup_path.h"

#include "base/macro.h"

enum {
    CONTAINER_ID_LENGTH = 64
};

bool cgroup_path_next_name(PathPiece *name) {
    name->text += name->length;
    name->text += strspn(name->text, "/");
    name->length = strcspn(name->text, "/");
    return name->length > 0;
}

static bool has_suffix(PathPiece name, const char *suffix) {
    size_t length = strlen(suffix);
    return name.length > length && memcmp(name.text + name.length - length, suffix, length) == 0;
}

PathPiece cgroup_path_unit(const char *path) {
    static const char *const suffixes[] = {".service", ".scope", ".socket", ".mount", ".swap"};
    PathPiece unit = {path, 0};
    for (PathPiece name = {path, 0}; cgroup_path_next_name(&name);)
        for (size_t i = 0; i < ELEMENTSOF(suffixes); i++)
            if (has_suffix(name, suffixes[i]))
                unit = name;
    return unit;
}

/* "ID", "docker-ID.scope", "cri-containerd-ID.scope", "crio-ID", "libpod-ID.scope" or
 * "POD.slice:cri-containerd:ID". The monitor of CRI-O and Podman, conmon, is not the container. */
static PathPiece container_in(PathPiece name) {
    if (has_suffix(name, ".scope"))
        name.length -= strlen(".scope");
    if (name.length < CONTAINER_ID_LENGTH)
        return (PathPiece){name.text, 0};
    PathPiece prefix = {name.text, name.length - CONTAINER_ID_LENGTH};
    const char *id = name.text + prefix.length;
    bool is_id = strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH &&
                 (prefix.length == 0 || id[-1] == '-' || id[-1] == ':') &&
                 !has_suffix(prefix, "-conmon-");
    return (PathPiece){id, is_id ? CONTAINER_ID_LENGTH : 0};
}

PathPiece cgroup_path_container(const char *path) {
    PathPiece innermost = {path, 0};
    for (PathPiece name = {path, 0}; cgroup_path_next_name(&name);) {
        PathPiece id = container_in(name);
        if (id.length > 0)
            innermost = id;
    }
    return innermost;
}

const char *cgroup_path_below(const char *path, const char *ancestor) {
    const char *rest = startswith(path, ancestor);
    return rest && (*rest == '/' || *rest == 0) ? rest : NULL;
}

const char *cgroup_path_strip_mount(const char *path) {
    static const char *const mounts[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd",
                                         "/sys/fs/cgroup"};
    for (size_t i = 0; i < ELEMENTSOF(mounts); i++) {
        const char *rest = cgroup_path_below(path, mounts[i]);
        if (rest)
            return *rest ? rest : "/";
    }
    return path;
}
