subdir('web')

cli_sources = files(
  'calls.c',
  'check.c',
  'common/caveats.c',
  'common/empty_selection.c',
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
  'explain.c',
  'export.c',
  'flame.c',
  'heap.c',
  'heap/dump.c',
  'heap/snapshot.c',
  'import.c',
  'jvm/attach.c',
  'jvm/private_folder.c',
  'jvm/signal_check.c',
  'jvm/target.c',
  'main.c',
  'ps.c',
  'push.c',
  'record.c',
  'record/call_counting.c',
  'record/command.c',
  'record/conversion.c',
  'record/digest.c',
  'record/hold.c',
  'record/java_agent.c',
  'serve.c',
  'snapshot.c',
  'source.c',
  'status.c',
  'timeline.c',
  'timeline/counters.c',
  'timeline/series.c',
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
