core_sources += files(
  'error.c',
  'product.c',
)
subdir('cpu')
subdir('link')
subdir('device')
