scratch_sources = files('scratch.c')
suites += {
  'io': {
    'sources': [
      scratch_sources,
      files('test_files.c', 'test_npy.c', 'test_output_file.c', 'test_tables.c'),
    ],
    'dependencies': [parties_dep, declare_dependency(link_args: '-Wl,--wrap=openat64')],
  },
}
