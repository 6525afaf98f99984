lib_sources = files(
  'app.c',
  'call.c',
  'function.c',
  'setup.c',
)

# The program and the shared library are linked from the same objects.
lib_dep = declare_dependency(
  link_whole: static_library('embedding', lib_sources, dependencies: [config_needs, operators_needs, actors_needs, runtime_needs], kwargs: layer),
  dependencies: [config_dep, actors_dep],
)

libtocsin = shared_library(
  'tocsin',
  dependencies: lib_dep,
  version: '1.0.0',
  # It is never unloaded, since the libraries below it leave threads and exit handlers behind.
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'tocsin.map', '-Wl,-z,nodelete'],
  link_depends: 'tocsin.map',
  install: true,
)

import('pkgconfig').generate(
  name: 'tocsin',
  description: 'A stream processor for alerts, inside your process',
  libraries: ['-L${libdir}', '-ltocsin'],
)
