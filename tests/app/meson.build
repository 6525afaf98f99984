suite_sources = files(
  'rig.c',
  'test_function.c',
  'test_sink.c',
  'test_source.c',
)

test('app', executable('test_app', suite_sources, dependencies: [lib_dep, support_dep]), timeout: 600)

# So that it is held to the same warnings and lint. The tests build their own, from the installed files.
executable('payments', '../../examples/embedded/payments.c', include_directories: '../../include', link_with: libtocsin)
