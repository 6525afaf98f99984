suite_sources = files(
  'state/test_state.c',
  'state/test_store.c',
  'state/test_stored.c',
  'test_arena.c',
)

test('runtime', executable('test_runtime', suite_sources, dependencies: [runtime_dep, support_dep]), timeout: 600)
