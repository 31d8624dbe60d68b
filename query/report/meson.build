jansson = dependency('jansson')
report_dependencies = [query, jansson, dependency('zlib')]
report = declare_dependency(
  link_with: static_library(
    'report',
    files(
      'call_tree.c',
      'calls.c',
      'checks.c',
      'conditions.c',
      'diff.c',
      'export.c',
      'flame_svg.c',
      'frame_kind.c',
      'grouping.c',
      'health.c',
      'json.c',
      'jsonl_reader.c',
      'jsonl_writer.c',
      'known_events.c',
      'pprof.c',
      'prometheus.c',
      'ranking.c',
      'request.c',
      'suggest.c',
      'summary.c',
      'time_format.c',
      'time_parse.c',
    ),
    dependencies: report_dependencies,
  ),
  dependencies: report_dependencies,
)
