suite_sources = files(
  'state/test_savepoint.c',
  'state/test_spilling.c',
  'state/test_state.c',
  'state/test_store.c',
  'state/test_stored.c',
  'test_arena.c',
  'test_bytes.c',
  'test_chain.c',
  'test_crew.c',
  'test_key.c',
  'test_log.c',
  'test_pack.c',
  'text/test_ddl.c',
  'text/test_number.c',
  'text/test_render.c',
  'text/test_units.c',
  'text/test_utf8.c',
  'time/test_pattern.c',
  'time/test_timestamp.c',
  'time/test_zone.c',
)

test('runtime', executable('test_runtime', suite_sources, dependencies: [runtime_dep, support_dep]), timeout: 600)
