cli_sources = files(
  'cli/arguments.c',
  'cli/attend.c',
  'cli/check.c',
  'cli/command.c',
  'cli/explain.c',
  'cli/main.c',
  'cli/progress.c',
  'cli/reference.c',
  'cli/run.c',
  'cli/schema.c',
  'cli/sql.c',
  'cli/tally.c',
  'cli/test.c',
)

subdir('bench')
