project(
  'retroprof',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'buildtype=debugoptimized',
    'b_pie=true',
    'sysconfdir=/etc',
    'localstatedir=/var',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRETROPROF_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

cpus = {'x86_64': 'x86_64', 'aarch64': 'arm64'}
if host_machine.cpu_family() not in cpus or host_machine.endian() != 'little'
  error('retroprof runs on x86-64 and little-endian arm64; build it on one of those, or for one with --cross-file')
endif
# Files for one CPU have its name in theirs, and headers choose between them by this macro.
cpu = cpus[host_machine.cpu_family()]
cpu_arguments = {'x86_64': [], 'arm64': ['-DARCH_ARM64']}
add_project_arguments(cpu_arguments[cpu], '-fsigned-char', language: 'c')

# Headers are included by their path from here: "store/writer.h".
root_include = include_directories('.')

threads = dependency('threads')
# For sd_event_source_set_time_relative().
libsystemd = dependency('libsystemd', version: '>= 247')
libzstd = dependency('libzstd')
libxxhash = dependency('libxxhash')
libm = cc.find_library('m')

subdir('base')
subdir('agent')
subdir('arch')
subdir('store')
subdir('symbolizer')
subdir('runtimes')
subdir('query')
subdir('report')
subdir('formats')
subdir('bpf')
subdir('daemon')
subdir('cli')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
