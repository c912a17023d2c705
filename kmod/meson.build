# SPDX-License-Identifier: MIT
# In a folder of its own, which a driver can put on the kernel's include path.
install_headers('rubato.h', subdir: 'rubato/kernel')

kernel_dir = ''
if get_option('kmod').disabled()
  subdir_done()
endif

# Whoever names the headers wants the module.
is_wanted = get_option('kmod').enabled() or get_option('kernel_dir') != ''

if meson.is_cross_build() and get_option('kernel_dir') == ''
  if is_wanted
    error(
      'A cross build needs the device\'s kernel headers: name their folder with ' +
      '-Dkernel_dir=PATH, or build user space alone with -Dkmod=disabled.',
    )
  endif
  subdir_done()
endif

headers = run_command('scripts/find-headers', get_option('kernel_dir'), check: false)
if headers.returncode() != 0
  if is_wanted
    error(headers.stderr().strip())
  endif
  message('No kernel headers are installed, so the module is left out. Rubato will record through ftrace.')
  subdir_done()
endif
if not find_program('make', native: true, required: is_wanted).found()
  subdir_done()
endif
kernel_dir = headers.stdout().split('\n')[0]
kernel_release = headers.stdout().split('\n')[1]

for_size = ['CONFIG_CC_OPTIMIZE_FOR_PERFORMANCE=', 'CONFIG_CC_OPTIMIZE_FOR_SIZE=y']
without = []
foreach part : get_option('kmod_without')
  without += 'RUBATO_@0@=n'.format(part.to_upper())
endforeach

# Only Kbuild knows what the module depends on, so it is asked every time.
module = custom_target(
  output: 'rubato.ko',
  command: [
    find_program('scripts/build-module'),
    get_option('werror') ? ['-w'] : [],
    '-o', '@OUTPUT@',
    get_option('strip') ? ['-t', find_program('strip')] : [],
    kernel_dir,
    meson.current_source_dir(),
    '@PRIVATE_DIR@',
    meson.get_external_property('kbuild_arguments', []),
    without,
    # Without libdw nobody would read the copies of stacks.
    dw_dep.found() ? [] : 'RUBATO_UNWIND=n',
    get_option('debug') ? [] : 'CONFIG_DEBUG_INFO=',
    get_option('optimization') == 's' ? for_size : [],
  ],
  build_always_stale: true,
  install: true,
  # modprobe looks here whatever the prefix is.
  install_dir: '/lib/modules' / kernel_release / 'extra',
  install_mode: 'rw-r--r--',
  install_tag: 'kmod',
)
custom_target(
  input: module,
  output: 'rubato.symvers',
  command: ['cp', '@INPUT@.p/Module.symvers', '@OUTPUT@'],
  install: true,
  install_dir: '/lib/modules' / kernel_release / 'extra',
  install_tag: 'devel',
)
meson.add_install_script('scripts/run-depmod', kernel_release, install_tag: 'kmod')
