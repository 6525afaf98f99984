lib_sources = files(
  'app.c',
  'asking.c',
  'call.c',
  'cluster/front.c',
  'cluster/member.c',
  'cluster/premises.c',
  'cluster/seat.c',
  'embedded.c',
  'errand.c',
  'function.c',
  'inspection.c',
  'keeper.c',
  'listing.c',
  'load.c',
  'processor.c',
  'reload_desk.c',
  'reloader.c',
  'requests.c',
  'served/alerts.c',
  'served/coverage.c',
  'served/phrases.c',
  'served/savepoint.c',
  'served/selection.c',
  'served/shortlist.c',
  'served/silence.c',
  'served/state.c',
  'served/tap.c',
  'served/why.c',
  'served/why_json.c',
  'served/why_reason.c',
  'served/why_text.c',
  'setup.c',
  'view.c',
)

# The program and the shared library are linked from the same objects.
lib_needs = [config_needs, operators_needs, actors_needs, runtime_needs]
lib_dep = declare_dependency(
  link_whole: static_library('embedding', lib_sources, dependencies: lib_needs, kwargs: layer),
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
