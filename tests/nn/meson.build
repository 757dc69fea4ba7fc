train_example = executable('train', '../../examples/train.c', dependencies: tacit_dep)
suites += {
  'nn': {
    'sources': [
      scratch_sources,
      files(
        '../cli/command.c',
        'fixtures.c',
        'test_behaviour.c',
        'test_example.c',
        'test_layers.c',
        'test_optimizers.c',
      ),
    ],
    'dependencies': [parties_dep, dependency('jansson')],
    'depends': [tacit_command, train_example],
  },
}
