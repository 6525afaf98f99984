runtime_sources = files(
  'arena.c',
  'buffer.c',
  'error.c',
  'memory.c',
  'option.c',
  'type.c',
  'value.c',
)

runtime_needs = [threads, math, msgpack, leveldb, xxhash, utf8proc]
runtime_dep = declare_dependency(
  link_whole: static_library('runtime', runtime_sources, include_directories: root, dependencies: runtime_needs),
  include_directories: root,
  dependencies: runtime_needs,
)
