core_sources += files(
  'activations.c',
  'curve.c',
  'divide.c',
  'exp.c',
  'fit.c',
  'magnitude.c',
  'power.c',
  'sine.c',
  'softmax.c',
  'squares.c',
  'table.c',
  'words.c',
)
