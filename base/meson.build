base_dependencies = [
  libsystemd,
  libxxhash,
  libm,
  threads,
  dependency('inih', static: get_option('static_inih')),
  cc.find_library('dl', required: false),
]
base = declare_dependency(
  link_with: static_library(
    'base',
    files(
      'array.c',
      'buffer.c',
      'config_file.c',
      'error.c',
      'file.c',
      'frame_kind.c',
      'library.c',
      'log.c',
      'memo.c',
      'message.c',
      'privileges.c',
      'suggest.c',
      'table.c',
      'task.c',
      'text.c',
      'units.c',
    ),
    include_directories: root_include,
    dependencies: base_dependencies,
  ),
  include_directories: root_include,
  dependencies: base_dependencies,
)

embed = find_program('embed.py')
