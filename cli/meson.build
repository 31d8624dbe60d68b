subdir('web')

cli_sources = files(
  'calls.c',
  'check.c',
  'command.c',
  'diff.c',
  'events.c',
  'export.c',
  'flame.c',
  'grid.c',
  'heap.c',
  'heap/attach.c',
  'heap/histogram.c',
  'heap/signal_check.c',
  'heap/target.c',
  'hints.c',
  'import.c',
  'main.c',
  'options.c',
  'output.c',
  'ps.c',
  'push.c',
  'push/credentials.c',
  'push/protocol.c',
  'push/pusher.c',
  'push/pyroscope.c',
  'push/round.c',
  'push/series.c',
  'push/state.c',
  'reading.c',
  'record.c',
  'serve.c',
  'snapshot.c',
  'status.c',
  'terminal.c',
  'timeline.c',
  'timeline_lanes.c',
  'top.c',
  'tree.c',
  'verify.c',
)
cli_dependencies = [recorder, report, symbolizer, web]
# push loads it when it runs.
cli_dependencies += dependency('libcurl').partial_dependency(compile_args: true)

retroprof = executable('retroprof', cli_sources, dependencies: cli_dependencies, install: true)
