runtime_sources += files('frame_name.c', 'inspect.c', 'php.c', 'versions.c')
