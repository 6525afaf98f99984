operators_sources = files(
  'registry.c',
  'relational/explode.c',
  'relational/select.c',
  'relational/union.c',
)

operators_needs = [runtime_dep, pcre2, crypto, zlib]
operators_dep = declare_dependency(
  link_whole: static_library('operators', operators_sources, include_directories: root, dependencies: operators_needs),
  include_directories: root,
  dependencies: operators_needs,
)
