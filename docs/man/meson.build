# SPDX-License-Identifier: MIT
# NAME.SECTION, each made from NAME.SECTION.scd.
man_pages = [
  'rubato.1',
  'librubato.3',
  'rubato_log.3',
  'rubato_plugin.3',
  'rubato.conf.5',
  'rubatod.8',
]

scdoc = find_program('scdoc', native: true, required: get_option('man'))
if scdoc.found()
  foreach page : man_pages
    custom_target(
      input: page + '.scd',
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
  endforeach
endif
