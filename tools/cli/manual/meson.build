# The program writes these from its own tables, so they cannot fall behind it.
datadir = get_option('datadir')
foreach file : [
  ['tocsin.1.in', 'tocsin.1', get_option('mandir') / 'man1'],
  ['completion.bash.in', 'tocsin', datadir / 'bash-completion/completions'],
  # Debian's zsh looks in site-functions only under /usr/local.
  [
    'completion.zsh.in',
    '_tocsin',
    datadir / 'zsh' / (get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version') ? 'vendor-completions' : 'site-functions'),
  ],
]
  custom_target(
    'from ' + file[0],
    input: file[0],
    output: file[1],
    command: [tocsin, '_generate', '@INPUT@'],
    capture: true,
    install: true,
    install_dir: file[2],
  )
endforeach

custom_target(
  output: 'topology.schema.json',
  command: [tocsin, 'reference', '--json-schema'],
  capture: true,
  install: true,
  install_dir: datadir / 'tocsin',
)
