core_sources += files(
  'address.c',
  'channel.c',
  'identity.c',
  'join.c',
  'links.c',
  'pool.c',
  'queue.c',
  'seat.c',
  'tls.c',
  'wire.c',
)
