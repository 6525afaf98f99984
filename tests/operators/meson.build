suite_sources = files(
  'expr/examples.c',
  'expr/test_casts.c',
  'expr/test_logic.c',
  'expr/test_nested.c',
  'expr/test_numbers.c',
  'expr/test_trees.c',
  'formats/test_convert.c',
  'formats/test_csv.c',
  'formats/test_json.c',
  'formats/test_json_kernels.c',
  'formats/test_syslog.c',
  'formats/transcript.c',
  'joins/test_join.c',
  'relational/test_order.c',
  'sinks/test_claim.c',
  'sinks/test_outbox.c',
  'sources/test_time.c',
)

test('operators', executable('test_operators', suite_sources, dependencies: [operators_dep, support_dep]), timeout: 600)
