suite_sources = files(
  'test_document.c',
  'test_section.c',
  'test_topology.c',
)

test('config', executable('test_config', suite_sources, dependencies: [config_dep, support_dep]), timeout: 600)
