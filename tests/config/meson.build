suite_sources = files(
  'sql/fixture.c',
  'sql/test_analyzer.c',
  'sql/test_limits.c',
  'sql/test_modes.c',
  'sql/test_planner.c',
  'sql/test_syntax.c',
  'test_document.c',
  'test_indexed.c',
  'test_overlap.c',
  'test_section.c',
  'test_topology.c',
)

test('config', executable('test_config', suite_sources, dependencies: [config_dep, support_dep]), timeout: 600)
