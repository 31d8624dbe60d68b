cli_sources += files(
  'burst.c',
  'credentials.c',
  'protocol.c',
  'pusher.c',
  'pyroscope.c',
  'round.c',
  'series.c',
  'state.c',
)
