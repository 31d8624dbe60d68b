runtime_sources += files('frame_name.c', 'inspect.c', 'perl.c', 'versions.c')
