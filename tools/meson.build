cli_sources = files(
  'cli/arguments.c',
  'cli/attend.c',
  'cli/check.c',
  'cli/command.c',
  'cli/explain.c',
  'cli/main.c',
  'cli/progress.c',
  'cli/reference.c',
  'cli/replay.c',
  'cli/run.c',
  'cli/schema.c',
  'cli/sql.c',
  'cli/sql_drift.c',
  'cli/sql_input.c',
  'cli/sql_output.c',
  'cli/sql_query.c',
  'cli/sql_stdin.c',
  'cli/sql_text.c',
  'cli/tally.c',
  'cli/test.c',
)

subdir('bench')
