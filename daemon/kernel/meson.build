recorder_sources += files(
  'bpf_sizes.c',
  'cgroup_mount.c',
  'cpus.c',
  'hooks.c',
  'host_check.c',
  'opener.c',
  'own_memory.c',
  'programs.c',
  'scope.c',
  'sideband.c',
  'still_thread.c',
  'uprobe_link.c',
)
