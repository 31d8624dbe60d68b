javac = run_command('realpath', find_program('javac').full_path(), check: true).stdout().strip()
jdk_headers = javac.split('/bin/')[0] / 'include'

class_file = declare_dependency(sources: files('class_file.c'), dependencies: base)

# It names no C library, and so takes whichever the JVM has: glibc from 2.26 on, or musl.
shared_module(
  'retroprof-agent',
  files(
    '../base/array.c',
    '../base/buffer.c',
    '../base/suggest.c',
    'agent.c',
    'choice.c',
    'class_file.c',
    'probe_@0@.c'.format(cpu),
  ),
  include_directories: root_include,
  c_args: ['-isystem' + jdk_headers, '-isystem' + jdk_headers / 'linux', '-U_FORTIFY_SOURCE'],
  link_args: ['-nostdlib', '-Wl,-z,nodelete,-z,noexecstack'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'],
  build_by_default: not get_option('fuzzers'),
  install: true,
  install_dir: 'lib/retroprof',
)
