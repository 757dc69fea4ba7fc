scratch_sources = files('scratch.c')
suites += {
  'io': {
    'sources': [scratch_sources, files('test_npy.c', 'test_output_file.c')],
    'dependencies': declare_dependency(link_args: '-Wl,--wrap=openat64'),
  },
}
