foreach name : [
  'matcher',
  'overlap',
  'queries',
  'regex',
  'subsets',
]
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    link_with: world,
    dependencies: [query, cmocka],
  )
  test(name, program, suite: 'query', timeout: 300)
endforeach
