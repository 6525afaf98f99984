simulation = declare_dependency(
  link_whole: static_library(
    'simulation',
    ['../actors/stepper.c', 'disk.c', 'edges.c', 'life.c', 'processor.c', 'scenario.c', 'simulate.c', 'verdict.c'],
    dependencies: config_dep.partial_dependency(compile_args: true, includes: true),
  ),
  dependencies: [config_dep, actors_dep],
  link_args: '-Wl,--wrap=chain_continue_snapshot,--wrap=getrandom',
)

executable('simulate', dependencies: simulation)

# The same with a fault that it must catch: a task goes on reading a pipe whose marker has come. The altered copy is
# linked first, so it replaces the real one.
misaligned_inboxes = custom_target(
  input: '../../actors/inboxes.c',
  output: 'misaligned_inboxes.c',
  command: ['sed', '/inbox->is_parked = true;/d', '@INPUT@'],
  capture: true,
)
executable('simulate_misaligned', misaligned_inboxes, dependencies: simulation, link_args: '-Wl,-z,muldefs')
