suite_sources = files(
)

test('config', executable('test_config', suite_sources, dependencies: [config_dep, support_dep]), timeout: 600)
