subdir('replay')

# A cross build has only the tools that its guest runs.
if not meson.is_cross_build()
  cmocka = dependency('cmocka')
  subdir('unit')
  subdir('fuzz')
  subdir('bench')
endif
