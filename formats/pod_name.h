/* The name of a Kubernetes workload, from the name of one of its pods. */
#pragma once

/* Shortens `pod` in place to what all pods of its workload share. `cgroup_path` and `host` are the
 * pod's, and may be empty. */
void pod_name_cut_to_workload(char *pod, const char *cgroup_path, const char *host);
