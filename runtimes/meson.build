runtime_sources = files('captured_names.c', 'code_reader.c', 'idle.c', 'loop_parts.c', 'name_text.c', 'origin.c', 'plain_instance.c', 'registry.c', 'remote.c', 'remote_capture.c', 'remote_values.c', 'splice.c')
subdir('dotnet')
subdir('hotspot')
subdir('jruby')
subdir('perfmap')
subdir('perl')
subdir('php')
subdir('python')
subdir('ruby')
subdir('v8')

runtime_cpu_sources = {
  'x86_64': files(
    'code_reader_x86_64.c',
    'hotspot/loop_end_x86_64.c',
    'php/loop_frame_x86_64.c',
    'ruby/context_way_x86_64.c',
    'v8/check_jump_x86_64.c',
  ),
  'arm64': files(
    'code_reader_arm64.c',
    'hotspot/loop_end_arm64.c',
    'php/loop_frame_arm64.c',
    'ruby/context_way_arm64.c',
    'v8/check_jump_arm64.c',
  ),
}

runtimes = declare_dependency(
  link_with: static_library('runtimes', runtime_sources, runtime_cpu_sources[cpu], dependencies: symbolizer),
  dependencies: symbolizer,
)
