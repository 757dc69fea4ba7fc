core_sources += files(
  'beaver.c',
  'compare.c',
  'correlation.c',
  'dealer.c',
  'evaluate.c',
  'linear.c',
  'lower.c',
  'lowering.c',
  'open.c',
  'request_list.c',
  'select.c',
  'truncate.c',
)
