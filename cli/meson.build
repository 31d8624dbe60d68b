subdir('web')

cli_sources = files(
  'calls.c',
  'check.c',
  'common/flame_file.c',
  'common/grid.c',
  'common/hints.c',
  'common/invoker.c',
  'common/options.c',
  'common/output.c',
  'common/reading.c',
  'common/report.c',
  'common/terminal.c',
  'diff.c',
  'events.c',
  'export.c',
  'flame.c',
  'heap.c',
  'heap/attach.c',
  'heap/signal_check.c',
  'heap/target.c',
  'import.c',
  'main.c',
  'ps.c',
  'push.c',
  'record.c',
  'record/command.c',
  'record/hold.c',
  'serve.c',
  'snapshot.c',
  'source.c',
  'status.c',
  'timeline.c',
  'timeline/counters.c',
  'top.c',
  'tree.c',
  'verify.c',
  'waits.c',
)
subdir('push')

cli_dependencies = [recorder, formats, symbolizer, web]
# push loads it when it runs.
cli_dependencies += dependency('libcurl').partial_dependency(compile_args: true)

retroprof = executable('retroprof', cli_sources, dependencies: cli_dependencies, install: true)
