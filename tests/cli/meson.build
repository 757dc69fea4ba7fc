guest = executable('guest', 'guest.c', dependencies: core_dep)
suites += {
  'cli': {
    'sources': [
      scratch_sources,
      files(
        'command.c',
        'test_batches.c',
        'test_failures.c',
        'test_infer.c',
        'test_inspect.c',
        'test_launch.c',
        'test_usage.c',
      ),
    ],
    'dependencies': [dependency('jansson'), cc.find_library('util', required: false)],
    'depends': [tacit_command, guest],
  },
}
