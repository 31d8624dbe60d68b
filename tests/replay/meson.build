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
