suite_sources = files(
)

test('actors', executable('test_actors', suite_sources, dependencies: [actors_dep, support_dep]), timeout: 600)
