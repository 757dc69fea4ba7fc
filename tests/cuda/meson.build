limb_emulator = static_library(
  'limb_emulator',
  'host_kernels.c',
  'limb_emulator.c',
  limb_sources,
  include_directories: includes,
)
limb_emulator_dep = declare_dependency(link_with: limb_emulator)
