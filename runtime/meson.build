runtime_sources = files(
  'arena.c',
  'buffer.c',
  'chain/ending.c',
  'chain/epoch.c',
  'chain/faults.c',
  'chain/flow.c',
  'chain/waking.c',
  'chain/wiring.c',
  'error.c',
  'memory.c',
  'option.c',
  'plan.c',
  'solo.c',
  'state/deadline_heap.c',
  'state/entry_index.c',
  'state/state.c',
  'state/store.c',
  'state/store_memory.c',
  'state/stored.c',
  'type.c',
  'value.c',
  'vitals.c',
)

runtime_needs = [threads, math, msgpack, leveldb, xxhash, utf8proc]
runtime_dep = declare_dependency(
  link_whole: static_library('runtime', runtime_sources, include_directories: root, dependencies: runtime_needs),
  include_directories: root,
  dependencies: runtime_needs,
)
