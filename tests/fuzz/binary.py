# SPDX-License-Identifier: MIT
from host.binaries import Program, go_source

SMALL = "-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"


def seeds(host):
    for flags in "-m32", "-fexceptions":
        app = Program(host, flags=f"{SMALL} {flags} -g0")
        yield app.path.read_bytes()
    host.run("objcopy --only-keep-debug app mini; xz -k mini;"
             "objcopy -S --add-gnu-debuglink=mini --add-section .gnu_debugdata=mini.xz app")
    data = app.path.read_bytes()
    yield data
    yield data[:40] + bytes(8) + data[48:60] + bytes(4) + data[64:]
    # As ARM's, with the last segment for its unwind index.
    yield (data[:18] + b"\x28\0" + data[20:]).replace(b"\x50\xe5\x74\x64", b"\1\0\0\x70")
    app = Program(host, flags=SMALL.replace("-shared", "-static"), suffix="s",
                  source=go_source(["main.main", "runtime.gc"]))
    host.run("strip app")
    yield app.path.read_bytes()
