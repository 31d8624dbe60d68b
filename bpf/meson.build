libbpf = dependency('libbpf', version: '>= 1.1')
clang = find_program('clang')

bpf_arguments = [
  '-target', 'bpf',
  '-mcpu=v2',
  '-std=gnu11',
  '-O2',
  '-g',
  '-Wall',
  '-Wextra',
  '-Wno-unused-parameter',
  '-fno-stack-protector',
  '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
  '-D__TARGET_ARCH_' + {'x86_64': 'x86', 'arm64': 'arm64'}[cpu],
  cpu_arguments[cpu],
  '-I' + meson.project_source_root(),
  '-idirafter', libbpf.get_variable('includedir'),
]
if get_option('werror')
  bpf_arguments += '-Werror'
endif
# <asm/types.h> is in the host's multiarch folder, which clang does not search for BPF.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_arguments += ['-idirafter', meson.get_external_property('sys_root', '') + '/usr/include' / multiarch]

bpf_unstripped = custom_target(
  input: 'retroprof.bpf.c',
  output: 'retroprof.debug.o',
  depfile: 'retroprof.debug.d',
  command: [clang, bpf_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

# Drops the DWARF and keeps the BTF.
bpf_object = custom_target(
  input: bpf_unstripped,
  output: 'retroprof.bpf',
  command: [find_program('llvm-strip'), '-g', '@INPUT@', '-o', '@OUTPUT@'],
)

bpf_object_source = custom_target(
  input: bpf_object,
  output: 'object.c',
  command: [embed, 'retroprof_bpf', '@INPUT@'],
  capture: true,
)
