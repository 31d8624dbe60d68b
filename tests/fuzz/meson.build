# Each fuzz_NAME.c, with what it links. Seeds, if any, are in seeds/NAME/.
fuzzers = {
  'cfi': [symbolizer],
  'class_file': [class_file],
  'foreign': [formats],
  'hprof': [formats],
  'elf': [runtimes],
  'go_table': [symbolizer],
  'index': [symbolizer],
  'machine_code': [symbolizer],
  'perf_map': [runtimes],
  'histogram': [runtimes],
  'hotspot': [runtimes],
  'hotspot_walk': [runtimes],
  'java_name': [runtimes],
  'saved_sample': [saved_sample],
  'process_input': [recorder],
  'jsonl': [formats],
  'otlp_response': [formats],
  'times': [formats],
  'store': [query],
  'units': [base],
}

foreach name, dependencies : fuzzers
  source = 'fuzz_@0@.c'.format(name)
  if get_option('fuzzers')
    executable('fuzz_' + name, source, dependencies: dependencies, link_args: '-fsanitize=fuzzer')
  else
    # Compiled in every build, so that a change of interface cannot leave a fuzzer behind.
    static_library('fuzz_' + name, source, dependencies: dependencies)
  endif
endforeach
