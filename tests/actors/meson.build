suite_sources = files(
  'control/test_requests.c',
  'control/test_stats.c',
  'metrics/test_exposition.c',
  'rig.c',
  'stepper.c',
  'test_explain.c',
  'test_folding.c',
  'test_frame.c',
  'test_holdups.c',
  'test_job.c',
  'test_layout.c',
  'test_task.c',
)

test('actors', executable('test_actors', suite_sources, dependencies: [actors_dep, support_dep]), timeout: 600)
