actors_sources = files(
  'actor.c',
  'bell.c',
  'capacity.c',
  'describe.c',
  'diagram.c',
  'explain.c',
  'frame.c',
  'inboxes.c',
  'job.c',
  'layout.c',
  'merge.c',
  'outboxes.c',
  'routing.c',
  'spread.c',
  'supervisor.c',
  'task.c',
  'wire.c',
  'worker.c',
  'writer.c',
)

# The library takes only the runtime's headers: meson would copy a link_whole dependency's objects into it.
actors_needs = [runtime_dep, zmq, czmq]
actors_library = static_library(
  'actors',
  actors_sources,
  dependencies: [runtime_dep.partial_dependency(compile_args: true, includes: true), zmq, czmq],
)
actors_dep = declare_dependency(link_whole: actors_library, include_directories: root, dependencies: actors_needs)
