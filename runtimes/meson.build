runtime_sources = files('captured_names.c', 'idle.c', 'loop_parts_x86_64.c', 'origin.c', 'plain_instance.c', 'registry.c', 'remote.c', 'remote_capture.c', 'remote_values.c', 'splice.c')
runtime_cpu_sources = {'x86_64': [], 'arm64': []}
subdir('dotnet')
subdir('hotspot')
subdir('jruby')
subdir('perfmap')
subdir('perl')
subdir('php')
subdir('python')
subdir('ruby')
subdir('v8')

runtimes = declare_dependency(
  link_with: static_library('runtimes', runtime_sources, dependencies: symbolizer),
  dependencies: symbolizer,
)
