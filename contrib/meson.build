# SPDX-License-Identifier: MIT
subdir('plugins')

install_data('flight.conf', 'handheld.conf', install_dir: get_option('datadir') / 'rubato')
if get_option('prefix') in ['/usr', '/usr/local']
  meson.add_install_script('install-config', files('flight.conf'))
endif

foreach shell, place : {'bash': 'bash-completion/completions/rubato', 'zsh': 'zsh/site-functions/_rubato'}
  install_data('completions/rubato.' + shell, rename: place, install_dir: get_option('datadir'))
endforeach

if systemd_dep.found()
  configure_file(
    input: 'systemd/rubatod.service.in',
    output: 'rubatod.service',
    configuration: {
      'bindir': get_option('prefix') / get_option('bindir'),
      'sbindir': get_option('prefix') / get_option('sbindir'),
    },
    install_dir: 'lib/systemd/system',
  )
  install_data('systemd/rubatod.socket', install_dir: 'lib/systemd/system')
  install_data('systemd/rubato.sysusers', rename: 'rubato.conf', install_dir: 'lib/sysusers.d')
endif
