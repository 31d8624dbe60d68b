format_dependencies = [report, dependency('zlib')]
formats = declare_dependency(
  link_with: static_library(
    'formats',
    files(
      'export.c',
      'flame_svg.c',
      'hprof/addresses.c',
      'hprof/classes.c',
      'hprof/graph.c',
      'hprof/paths.c',
      'hprof/records.c',
      'hprof/search.c',
      'hprof/sizes.c',
      'jfr/constants.c',
      'jfr/schema.c',
      'jfr/writer.c',
      'jsonl_reader.c',
      'jsonl_writer.c',
      'perfetto.c',
      'pod_name.c',
      'pprof.c',
      'prometheus.c',
    ),
    dependencies: format_dependencies,
  ),
  dependencies: format_dependencies,
)
