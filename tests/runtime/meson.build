suite_sources = files(
  'test_arena.c',
)

test('runtime', executable('test_runtime', suite_sources, dependencies: [runtime_dep, support_dep]), timeout: 600)
