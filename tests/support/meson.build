parties_dep = declare_dependency(
  link_with: static_library('test_support', 'parties.c', dependencies: [core_dep, criterion]),
)
