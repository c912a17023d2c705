# SPDX-License-Identifier: MIT
project(
  'rubato',
  'c',
  version: run_command('sed', '-n', 's/.*RUBATO_VERSION "\\(.*\\)"/\\1/p', 'common/version.h', check: true).stdout().strip(),
  license: ['GPL-2.0-only', 'MIT'],
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')

json_c_dep = dependency('json-c')
bsd_dep = dependency('libbsd')
traceevent_dep = dependency('libtraceevent')
tracefs_dep = dependency('libtracefs', version: '>= 1.6', required: get_option('tracefs'))
threads_dep = dependency('threads')
numa_dep = dependency('numa', required: get_option('numa'))
systemd_dep = dependency('libsystemd', required: get_option('systemd'))
zlib_dep = dependency('zlib', required: get_option('zlib'))
lzo_dep = dependency('lzo2', required: get_option('lzo'))
snappy_dep = cc.find_library('snappy', has_headers: 'snappy-c.h', required: get_option('snappy'))
elf_dep = dependency('libelf', required: get_option('elf'))
dw_dep = dependency('libdw', required: get_option('dw').require(elf_dep.found(),
                    error_message: 'it needs -Delf'))
iberty_dep = cc.find_library('iberty', has_headers: 'libiberty/demangle.h', required: get_option('iberty'))
lzma_dep = dependency('liblzma', required: get_option('lzma'))
# These are loaded when they are needed, so only their headers are used here.
debuginfod_dep = dependency('libdebuginfod', required: get_option('debuginfod').require(dw_dep.found(),
                            error_message: 'it needs -Ddw')).partial_dependency(compile_args: true)
babeltrace_dep = dependency('babeltrace2', required: get_option('babeltrace').require(get_option('analysis').allowed(),
                            error_message: 'it needs -Danalysis')).partial_dependency(compile_args: true)
ncurses_dep = dependency('ncursesw', required: get_option('ncurses').require(get_option('analysis').allowed(),
                         error_message: 'it needs -Danalysis'))
zydis_option = get_option('zydis').require(dw_dep.found(), error_message: 'it needs -Ddw')
zydis_option = zydis_option.disable_auto_if(host_machine.cpu_family() != 'x86_64')
zydis_dep = cc.find_library('Zydis', required: zydis_option)
# Version 4 changed the interface.
if zydis_dep.found() and not cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeFull', required: zydis_option)
  zydis_dep = dependency('', required: false)
endif
zstd_dep = dependency('libzstd', required: get_option('zstd'))
sqlite_option = get_option('sqlite').require(get_option('analysis').allowed(), error_message: 'it needs -Danalysis')
sqlite_dep = dependency('sqlite3', version: '>= 3.38', required: sqlite_option)
microhttpd_option = get_option('microhttpd').require(get_option('analysis').allowed(), error_message: 'it needs -Danalysis')
microhttpd_dep = dependency('libmicrohttpd', version: '>= 0.9.71', required: microhttpd_option)
edit_dep = dependency('libedit', required: get_option('edit').require(sqlite_dep.found(),
                      error_message: 'it needs -Dsqlite'))

config = configuration_data()
config.set('_GNU_SOURCE', true)
config.set('_FILE_OFFSET_BITS', 64)
config.set('_TIME_BITS', 64)
config.set_quoted('RUBATO_VERSION', meson.project_version())
# A HAVE_ flag is 1 or undefined, so both #if and #ifdef work.
config.set('HAVE_ANALYSIS', get_option('analysis').allowed() ? 1 : false)
config.set('HAVE_NCURSES', ncurses_dep.found() ? 1 : false)
config.set('HAVE_TRACEFS', tracefs_dep.found() ? 1 : false)
config.set('HAVE_NUMA', numa_dep.found() ? 1 : false)
config.set('HAVE_SYSTEMD', systemd_dep.found() ? 1 : false)
config.set('HAVE_ZLIB', zlib_dep.found() ? 1 : false)
config.set('HAVE_LZO', lzo_dep.found() ? 1 : false)
config.set('HAVE_SNAPPY', snappy_dep.found() ? 1 : false)
config.set('HAVE_ELF', elf_dep.found() ? 1 : false)
config.set('HAVE_DW', dw_dep.found() ? 1 : false)
config.set('HAVE_IBERTY', iberty_dep.found() ? 1 : false)
config.set('HAVE_LZMA', lzma_dep.found() ? 1 : false)
config.set('HAVE_DEBUGINFOD', debuginfod_dep.found() ? 1 : false)
config.set('HAVE_BABELTRACE', babeltrace_dep.found() ? 1 : false)
config.set('HAVE_ZYDIS', zydis_dep.found() ? 1 : false)
config.set('HAVE_ZSTD', zstd_dep.found() ? 1 : false)
config.set('HAVE_SQLITE', sqlite_dep.found() ? 1 : false)
config.set('HAVE_MICROHTTPD', microhttpd_dep.found() ? 1 : false)
config.set('HAVE_EDIT', edit_dep.found() ? 1 : false)
configure_file(output: 'config.h', configuration: config)

# Headers are named from the root, as "common/packet.h".
root_inc = include_directories('.')
add_project_arguments(
  '-include', meson.project_build_root() / 'config.h',
  '-I' + meson.project_source_root(),
  '-I' + meson.project_build_root(),
  cc.get_supported_arguments(
    '-Wno-unused-parameter',
    '-Wno-sign-compare',
    '-Wno-missing-field-initializers',
    '-Wformat-security',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
  ),
  language: 'c',
)

if get_option('optimization') == 's'
  add_project_arguments('-ffunction-sections', '-fdata-sections', language: 'c')
  add_project_link_arguments('-Wl,--gc-sections', language: 'c')
endif

# The folders below add the libraries that unit tests and test programs may link.
test_deps = []

subdir('common/log')
subdir('kmod')
subdir('consumer')
subdir('daemon')
subdir('contrib')
subdir('docs/man')
if get_option('tests').allowed()
  subdir('tests')
endif

summary({
  'kernel module': kernel_dir == '' ? false : kernel_dir,
  'analysis commands': get_option('analysis').allowed(),
  'ncurses': ncurses_dep.found(),
  'ftrace recorder': tracefs_dep.found(),
  'NUMA placement': numa_dep.found(),
  'systemd': systemd_dep.found(),
  'libelf': elf_dep.found(),
  'libdw': dw_dep.found(),
  'libiberty': iberty_dep.found(),
  'liblzma': lzma_dep.found(),
  'libdebuginfod': debuginfod_dep.found(),
  'libbabeltrace2': babeltrace_dep.found(),
  'Zydis': zydis_dep.found(),
  'zlib': zlib_dep.found(),
  'lzo': lzo_dep.found(),
  'snappy': snappy_dep.found(),
  'zstd': zstd_dep.found(),
  'SQLite': sqlite_dep.found(),
  'libmicrohttpd': microhttpd_dep.found(),
  'libedit': edit_dep.found(),
  'man pages': scdoc.found(),
}, bool_yn: true)
