/* What a cgroup's path tells. Results point into the path; a piece that it lacks has length 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct PathPiece {
    const char *text;
    size_t length;
} PathPiece;

/* Steps to the path's next name. Start from a piece of length 0 at the path. */
bool cgroup_path_next_name(PathPiece *name);

/* The innermost service or scope: "shop.service". */
PathPiece cgroup_path_unit(const char *path);
/* The 64 hex digits that Docker, containerd, CRI-O and Podman name a container's cgroup by. */
PathPiece cgroup_path_container(const char *path);
/* What follows `ancestor` in a path at or below it, else NULL. */
const char *cgroup_path_below(const char *path, const char *ancestor);
/* The path from the hierarchy's root, given that or the folder's full path. */
const char *cgroup_path_strip_mount(const char *path);
