recorder_sources = files(
  'cadence.c',
  'events.c',
  'intake.c',
  'jobs.c',
  'memory_cap.c',
  'recorder.c',
  'recorder_memory.c',
  'recorder_run.c',
  'recorder_settings.c',
)
subdir('kernel')
subdir('processes')
subdir('pipeline')
subdir('sources')
subdir('host')

recorder_dependencies = [base, store, runtimes, libbpf, threads]
recorder = declare_dependency(
  link_with: static_library(
    'recorder',
    recorder_sources,
    bpf_object_source,
    dependencies: recorder_dependencies,
  ),
  dependencies: recorder_dependencies,
)

config_path = get_option('prefix') / get_option('sysconfdir') / 'retroprof' / 'retroprof.conf'
retroprofd = executable(
  'retroprofd',
  files('config.c', 'health.c', 'limit_warnings.c', 'main.c'),
  c_args: '-DCONFIG_PATH="@0@"'.format(config_path),
  dependencies: recorder,
  install: true,
)
