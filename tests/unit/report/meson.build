foreach name : ['jsonl', 'jsonl_scanner', 'request', 'times', 'warnings']
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [formats, cmocka]), suite: 'report')
endforeach
test('explain', executable('test_explain', 'test_explain.c', link_with: world, dependencies: [formats, cmocka]), suite: 'report')
