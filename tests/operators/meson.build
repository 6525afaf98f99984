suite_sources = files(
)

test('operators', executable('test_operators', suite_sources, dependencies: [operators_dep, support_dep]), timeout: 600)
