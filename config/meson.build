config_sources = files(
  'builtin.c',
  'document.c',
  'expand.c',
  'findings.c',
  'from.c',
  'job_keys.c',
  'keys.c',
  'kinds/query.c',
  'kinds/sink.c',
  'kinds/source.c',
  'kinds/table.c',
  'node.c',
  'reference.c',
  'secrecy.c',
  'section.c',
  'setting.c',
  'template.c',
  'toml.cpp',
  'topology.c',
  'unsupported.c',
)

config_needs = [tomlplusplus]
config_dep = declare_dependency(
  link_whole: static_library('config', config_sources, include_directories: root, dependencies: config_needs),
  include_directories: root,
  dependencies: config_needs + operators_dep,
)
