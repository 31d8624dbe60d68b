foreach name : [
  'address_space',
  'app',
  'binaries',
  'cadence',
  'claim',
  'jobs',
  'memory_cap',
  'namer',
  'opener',
  'tlab_account',
  'wait_estimator',
]
  test(
    name,
    executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [recorder, cmocka]),
    suite: 'daemon',
  )
endforeach
