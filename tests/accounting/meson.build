# The sampler again, with digits so narrow that its handling of ties decides the distribution.
narrow_noise = static_library(
  'narrow_noise',
  '../../src/dp/noise.c',
  c_args: ['-DNOISE_DIGIT_BITS=1', '-Dnoise_fill=narrow_noise_fill'],
  dependencies: core_dep,
)
suites += {
  'accounting': {
    'sources': [
      scratch_sources,
      files(
        '../cli/command.c',
        'test_accountant.c',
        'test_command.c',
        'test_ledger.c',
        'test_noise.c',
        'test_poisson.c',
      ),
    ],
    'dependencies': [declare_dependency(link_with: narrow_noise)],
    'depends': [tacit_command],
  },
}
