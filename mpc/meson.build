core_sources += files(
  'agree.c',
  'error.c',
  'execute.c',
  'graph.c',
  'kernels.c',
  'lay_out.c',
  'plan.c',
  'product.c',
  'range.c',
  'schedule.c',
  'session.c',
  'shape.c',
)
subdir('cpu')
subdir('link')
subdir('device')
