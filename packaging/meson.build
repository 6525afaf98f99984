install_subdir('../include', install_dir: get_option('includedir'), strip_directory: true)

# The pages link to each other and to the examples, so they keep their places.
doc_dir = get_option('datadir') / 'doc' / 'tocsin'
install_data('../README.md', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_subdir('kubernetes', install_dir: doc_dir / 'packaging')
# Not what building or running an example in place has left.
stray_files = ['embedded/payments', 'quiet-users/quiet_users.so']
stray_folders = ['threat-hunt/archive']
foreach example : ['backtest', 'embedded', 'jobs', 'monitoring', 'quiet-users', 'threat-hunt']
  stray_files += example / '.gitignore'
  stray_folders += [example / 'state', example / '__pycache__']
endforeach
install_subdir('../examples', install_dir: doc_dir, exclude_files: stray_files, exclude_directories: stray_folders)

configure_file(
  input: 'tocsin@.service.in',
  output: 'tocsin@.service',
  configuration: {'PROGRAM': get_option('prefix') / get_option('bindir') / 'tocsin'},
  install_dir: 'lib/systemd/system',
)
install_data('tocsin.sysusers', rename: 'tocsin.conf', install_dir: 'lib/sysusers.d')
