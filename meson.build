project(
  'tocsin',
  'c',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTOCSIN_VERSION="@0@"'.format(meson.project_version()),
  # Floating-point results must not depend on whether the processor can fuse a multiply and an add.
  '-ffp-contract=off',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat-security',
  '-Wvla',
  # Messages are cut to their buffers on purpose.
  '-Wno-format-truncation',
  language: 'c',
)

# Headers of the system's libraries are not ours to lint.
system = {'include_type': 'system'}
threads = dependency('threads')
math = cc.find_library('m')
msgpack = dependency('msgpack-c', 'msgpack', kwargs: system)
leveldb = cc.find_library('leveldb', has_headers: 'leveldb/c.h')
xxhash = dependency('libxxhash', kwargs: system)
pcre2 = dependency('libpcre2-8', kwargs: system)
crypto = dependency('libcrypto', kwargs: system)
zlib = dependency('zlib', kwargs: system)
utf8proc = dependency('libutf8proc', kwargs: system)
curl = dependency('libcurl', kwargs: system)
microhttpd = dependency('libmicrohttpd', kwargs: system)
ncurses = dependency('ncursesw', kwargs: system)
zmq = dependency('libzmq', kwargs: system)
czmq = dependency('libczmq', kwargs: system)
rdkafka = dependency('rdkafka', kwargs: system)
tomlplusplus = dependency('tomlplusplus', kwargs: system)

# Each folder is a library that is given only those below it.
root = include_directories('.')
# With hidden symbols, code that can go in a shared library is as fast as a program's.
layer = {'include_directories': root, 'gnu_symbol_visibility': 'hidden', 'c_args': '-fno-semantic-interposition'}
subdir('runtime')
subdir('operators')
subdir('config')
subdir('actors')
subdir('tools')

# The companion lies beside the program, and is built whenever that is.
companions = []
if duckdb.found()
  companions += executable('tocsin-parquet', parquet_sources, kwargs: parquet_settings, install: true)
endif
tocsin = executable('tocsin', cli_sources, dependencies: [lib_dep, ncurses], link_depends: companions, install: true)

subdir('packaging')
subdir('tools/cli/manual')

criterion = dependency('criterion', required: get_option('tests'), kwargs: system)
if criterion.found()
  subdir('tests')
endif
