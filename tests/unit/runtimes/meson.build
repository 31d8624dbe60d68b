foreach name : ['frame_record_arm64', 'hsperfdata', 'java_name', 'jruby_loops', 'perf_map', 'php_names', 'perl', 'python_names', 'reading', 'splice', 'v8']
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), dependencies: [runtimes, cmocka]), suite: 'runtimes')
endforeach
test('ruby_names', executable('test_ruby_names', 'test_ruby_names.c', dependencies: [runtimes, cmocka]), suite: 'runtimes')
