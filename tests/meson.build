# SPDX-License-Identifier: MIT
# Every .c file in unit/, programs/ and fuzz/ is a program. After adding one, tests/run reconfigures
# its own builds; any other needs `meson setup --reconfigure`.
cmocka_dep = dependency('cmocka', required: get_option('tests'))
m_dep = cc.find_library('m', required: false)
list_sources = ['sh', '-c', 'cd "$0" && find . -maxdepth 1 -name "[!.]*.c" | cut -c 3- | sort']

subdir('plugins')
subdir('programs')
if cmocka_dep.found()
  subdir('unit')
endif
if cc.get_id() == 'clang'
  subdir('fuzz')
endif
