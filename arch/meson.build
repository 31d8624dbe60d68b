arch = declare_dependency(
  link_with: static_library('arch', files('x86_64/go_prologue.c', 'x86_64/instruction.c'), dependencies: base),
  dependencies: base,
)
