executable('replay', 'replay.c', dependencies: query)

custom_target(
  input: 'cost/interrupts.bpf.c',
  output: 'interrupts.bpf.o',
  depfile: 'interrupts.bpf.d',
  command: [clang, bpf_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  build_by_default: true,
)
