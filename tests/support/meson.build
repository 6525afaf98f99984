support_sources = files(
  'harness.c',
  'scratch.c',
)

support_dep = declare_dependency(
  link_with: static_library('support', support_sources, include_directories: root, dependencies: criterion),
  dependencies: criterion,
)
