config_sources = files(
)

config_needs = [operators_dep, tomlplusplus]
config_dep = declare_dependency(
  link_whole: static_library('config', config_sources, include_directories: root, dependencies: config_needs),
  include_directories: root,
  dependencies: config_needs,
)
