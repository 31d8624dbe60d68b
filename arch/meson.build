arch_cpu_sources = {
  'x86_64': files('x86_64/go_prologue.c', 'x86_64/instruction.c'),
  'arm64': files('arm64/go_prologue.c', 'arm64/instruction.c'),
}
arch = declare_dependency(
  link_with: static_library('arch', arch_cpu_sources[cpu], dependencies: base),
  dependencies: base,
)
