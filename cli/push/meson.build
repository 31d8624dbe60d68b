cli_sources += files(
  'burst.c',
  'client.c',
  'credentials.c',
  'otlp.c',
  'pusher.c',
  'pyroscope.c',
  'reply.c',
  'round.c',
  'series.c',
  'state.c',
)
