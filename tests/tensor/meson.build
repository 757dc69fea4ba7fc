suites += {
  'tensor': {
    'sources': files('test_against_pytorch.c', 'test_numbers.c', 'test_party.c'),
    'dependencies': [parties_dep, dependency('jansson')],
  },
}
