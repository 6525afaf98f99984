operators_sources = files(
  'expr/call.c',
  'expr/cast.c',
  'expr/coerce.c',
  'expr/comparison.c',
  'expr/conditionals.c',
  'expr/conversion.c',
  'expr/eval.c',
  'expr/expr.c',
  'expr/function.c',
  'expr/items.c',
  'expr/literals.c',
  'expr/logic.c',
  'expr/membership.c',
  'expr/sequences.c',
  'expr/signature.c',
  'expr/write.c',
  'registry.c',
  'relational/explode.c',
  'relational/select.c',
  'relational/union.c',
)

operators_needs = [runtime_dep, pcre2, crypto, zlib]
operators_dep = declare_dependency(
  link_whole: static_library('operators', operators_sources, include_directories: root, dependencies: operators_needs),
  include_directories: root,
  dependencies: operators_needs,
)
