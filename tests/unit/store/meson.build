world = static_library('world', 'world.c', dependencies: [query, cmocka])
foreach name, link_args : {
  'damage': [],
  'relay': ['-Wl,--wrap=write,--defsym=__wrap_write=faulty_write'],
  'removal': [],
  'retention_model': [
    '-Wl,--wrap=clock_gettime,--defsym=__wrap_clock_gettime=model_clock_gettime',
    '-Wl,--wrap=fsync,--defsym=__wrap_fsync=model_fsync',
    '-Wl,--wrap=unlinkat,--defsym=__wrap_unlinkat=model_unlinkat',
  ],
  'retention': ['-Wl,--wrap=clock_gettime,--defsym=__wrap_clock_gettime=stepped_clock_gettime'],
  'subset': [],
  'writer': [],
}
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    link_with: world,
    link_args: link_args,
    dependencies: [query, cmocka],
  )
  test(name, program, suite: 'store', timeout: 300)
endforeach
