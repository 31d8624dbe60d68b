runtime_sources += files('code.c', 'frame_name.c', 'inspect.c', 'locks.c', 'ruby.c', 'versions.c')
