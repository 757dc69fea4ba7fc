sweep_sources = files('catalog.c', 'sweeps.c')
suites += {
  'math': {
    'sources': [sweep_sources, files('test_accuracy.c')],
    'dependencies': [parties_dep],
  },
}
