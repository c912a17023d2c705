# SPDX-License-Identifier: MIT
export_needs = [profile_dep, sink_dep, text_dep]
export_lib = static_library(
  'export',
  'ctf.c',
  'ctf_writer.c',
  'export.c',
  'file.c',
  'flat.c',
  'folded.c',
  'gathered.c',
  'names.c',
  'packets.c',
  'perfetto.c',
  'perfetto_exporter.c',
  'perfetto_fields.c',
  'perfetto_functions.c',
  'perfetto_marks.c',
  'perfetto_stacks.c',
  'perfetto_writer.c',
  'proto.c',
  'sieve.c',
  'tracecompass.c',
  dependencies: export_needs,
)
export_dep = declare_dependency(link_with: export_lib, dependencies: export_needs)
consumer_deps += export_dep
