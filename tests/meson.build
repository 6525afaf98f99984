# A suite links its folder whole, with only the folders below it, so an include against the layers fails here.
subdir('support')
subdir('runtime')
subdir('operators')
subdir('config')
subdir('actors')
subdir('app')
subdir('simulation')
subdir('fuzz')

executable('stutter', 'stutter.c', dependencies: config_dep)
executable('parquet_probe', 'e2e/parquet_probe.c', dependencies: operators_dep)

# Tests build these for themselves, as a user would. Here they get the project's warnings, and flags for the linter.
foreach name, source : {'probe': 'e2e/probe.c', 'quiet_users': '../examples/quiet-users/quiet_users.c'}
  shared_module(name, source, include_directories: include_directories('../include'))
endforeach
executable(
  'probe_host',
  ['e2e/probe_host.c', 'e2e/probe.c'],
  include_directories: include_directories('../include'),
  link_with: libtocsin,
)

# The tests build these against the installed files. They are listed so that the linter knows their flags.
foreach host : ['churn', 'life', 'manners']
  executable(
    host,
    'hosts' / host + '.c',
    include_directories: '../include',
    link_with: libtocsin,
    dependencies: [threads, czmq],
    build_by_default: false,
  )
endforeach
static_library('killer', 'hosts/killer.c', include_directories: '../include', build_by_default: false)
