actors_sources = files(
  'actor.c',
  'bell.c',
  'capacity.c',
  'describe.c',
  'diagram.c',
  'explain.c',
  'frame.c',
  'hands.c',
  'holdups.c',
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

actors_needs = [threads, zmq, czmq]
actors_dep = declare_dependency(
  link_whole: static_library('actors', actors_sources, include_directories: root, dependencies: actors_needs),
  include_directories: root,
  dependencies: actors_needs + runtime_dep,
)
