cli_sources += files(
  'burst.c',
  'client.c',
  'credentials.c',
  'protocol.c',
  'pusher.c',
  'round.c',
  'series.c',
  'state.c',
)
