# Debian has no DuckDB, so the first place to look is where tools/dev puts conda-forge's.
duckdb_prefix = get_option('duckdb_prefix')
if duckdb_prefix == ''
  cached = run_command('sh', '-c', 'printf %s "${XDG_CACHE_HOME:-$HOME/.cache}/tocsin/duckdb"', check: true).stdout()
  duckdb_prefix = import('fs').exists(cached / 'include' / 'duckdb.h') ? cached : ''
endif

duckdb_dirs = []
duckdb_args = []
if duckdb_prefix != ''
  # The makers' own archive has the header and the library side by side.
  is_flat = import('fs').exists(duckdb_prefix / 'duckdb.h')
  duckdb_dirs = [is_flat ? duckdb_prefix : duckdb_prefix / 'lib']
  duckdb_args = ['-isystem', is_flat ? duckdb_prefix : duckdb_prefix / 'include']
endif
duckdb = cc.find_library(
  'duckdb',
  dirs: duckdb_dirs,
  has_headers: 'duckdb.h',
  header_args: duckdb_args,
  required: get_option('parquet'),
)

parquet_sources = files('column.c', 'database.c', 'line.c', 'main.c', 'reader.c', 'scalar.c', 'writer.c')
parquet_settings = {
  'include_directories': root,
  'c_args': duckdb_args,
  'link_with': [operators_lib, runtime_lib],
  'dependencies': [duckdb, operators_needs, runtime_needs],
  # DuckDB may need a newer libstdc++ than the system's. An RPATH, unlike a RUNPATH, gives it to libzmq too.
  'link_args': ['-Wl,--disable-new-dtags', '-Wl,--allow-shlib-undefined'],
  'build_rpath': ':'.join(duckdb_dirs),
  'install_rpath': ':'.join(duckdb_dirs),
}
