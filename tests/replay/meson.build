saved_sample = declare_dependency(
  link_with: static_library('saved_sample', 'print_stack.c', 'saved_sample.c', dependencies: runtimes),
  dependencies: runtimes,
)
executable('replay_sample', 'replay_sample.c', dependencies: saved_sample)
executable(
  'save_sample',
  'live_thread.c',
  'save_sample.c',
  link_args: '-Wl,--wrap=remote_read,--defsym=__wrap_remote_read=saving_read',
  dependencies: [recorder, saved_sample],
)
executable('step_thread', 'live_thread.c', 'step_thread.c', dependencies: [recorder, saved_sample])
executable('python_layout', 'python_layout.c', dependencies: runtimes)
executable('php_layout', 'php_layout.c', dependencies: runtimes)
executable('perl_layout', 'perl_layout.c', dependencies: runtimes)

# arm64's symbolizer, unwinder and runtimes, built to run here.
for_arm64 = declare_dependency(compile_args: cpu_arguments['arm64'], dependencies: symbolizer_dependencies)
if not meson.is_cross_build()
  symbolizer_arm64 = declare_dependency(
    link_with: static_library(
      'symbolizer_arm64',
      [arch_cpu_sources['arm64'], symbolizer_sources, symbolizer_cpu_sources['arm64']],
      dependencies: for_arm64,
    ),
    dependencies: for_arm64,
  )
  executable('print_rules_arm64', 'print_rules_arm64.c', dependencies: symbolizer_arm64)
  executable(
    'replay_sample_arm64',
    ['print_stack.c', 'replay_sample.c', 'saved_sample.c'],
    link_with: static_library('runtimes_arm64', runtime_sources, runtime_cpu_sources['arm64'], dependencies: symbolizer_arm64),
    dependencies: symbolizer_arm64,
  )
endif
