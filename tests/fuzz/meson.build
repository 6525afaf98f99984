# The entry points for libFuzzer are always compiled, so that the linters and gcc's warnings see them.
fuzz_targets = static_library(
  'fuzz_targets',
  ['format.c', 'json_value.c', 'libfuzzer.c', 'sql.c', 'target.c', 'timestamp.c', 'unpack.c'],
  dependencies: config_dep.partial_dependency(compile_args: true, includes: true),
)

executable('mutate', 'mutate.c', link_with: fuzz_targets, dependencies: config_dep)

if get_option('libfuzzer')
  executable('fuzz', link_whole: fuzz_targets, dependencies: config_dep, link_args: '-fsanitize=fuzzer')
endif
