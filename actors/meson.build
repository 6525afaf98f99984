actors_sources = files(
)

actors_needs = [runtime_dep, zmq, czmq]
actors_dep = declare_dependency(
  link_whole: static_library('actors', actors_sources, include_directories: root, dependencies: actors_needs),
  include_directories: root,
  dependencies: actors_needs,
)
