# SPDX-License-Identifier: MIT
daemon_sources += files(
  'client.c',
  'shelve.c',
  'spec.c',
  'spool.c',
  'varlink.c',
  'window.c',
)

description = configuration_data()
description.set_quoted('CONTROL_DESCRIPTION', fs.read('io.rubato.Control.varlink').replace('\n', '\\n'))
configure_file(output: 'description.h', configuration: description)
