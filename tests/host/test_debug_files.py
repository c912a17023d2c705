# SPDX-License-Identifier: MIT
"""Names, lines and inlined frames that are added when a trace is read."""
import functools
import http.server
import os
import re
import threading

import pytest

from host.binaries import BASE, SOURCE, Program

STRIP = ("mkdir -p kept/deep; cp app whole; strip app;"
         "objcopy --only-keep-debug --compress-debug-sections whole kept/deep/any")
IN_A_NAMESPACE = (SOURCE.replace("int puts(const char *);", "#include <stdio.h>\nnamespace shop {")
                  .replace("static inline", "inline").replace("int main", "} int main")
                  .replace("exported(count)", "shop::exported(count)"))


def record(host, **options):
    app = Program(host, **options)
    host.run(STRIP)
    app.trace(app.functions["first_hidden"][:1])
    return app


def frames(rubato, *options, **more):
    [event] = rubato("print", "trace", "--format", "json", *options, **more).stdout.splitlines()
    return re.findall(r'"symbol":"?(\w+)', event)


@pytest.mark.parametrize("options", [
    {}, {"flags": "-no-pie -gdwarf-4"}, {"flags": "-Wl,-z,noseparate-code"},
    {"compiler": "clang", "flags": "-Wl,-Ttext-segment=0x200000,--section-start=.init=0x345670"},
    {"compiler": "c++", "suffix": "cc", "source": IN_A_NAMESPACE},
], ids=["gcc", "dwarf-4", "one-segment", "clang-moved", "c++"])
def test_each_byte_has_the_frames_that_addr2line_gives(host, rubato, options):
    app = Program(host, **options)
    host.run(STRIP)
    offsets = [offset for name, each in app.functions.items()
               if re.search("hidden|exported|^main", name) for offset in each]
    app.trace(offsets)
    told = host.call("addr2line", "-aifCe", "whole", *(
        f"{each - app.offset + app.address:x}" for each in offsets)).stdout
    wanted = [[(name.split("(")[0].split("::")[-1], os.path.normpath(file), int(line))
               for name, file, line in re.findall(r"^(.+)\n(.+):(\d+)", each, re.M)]
              for each in re.split(r"^0x\w+\n", told.replace(":?", ":0"), flags=re.M)[1:]]
    assert max(map(len, wanted)) > 1
    for place in "kept", "whole":
        stacks = [event["stack"] for event in rubato.events("trace", "--symbols", place)]
        assert [[(each["symbol"].split("::")[-1], os.path.normpath(each["file"]), each["line"] or 0)
                 for each in stack] for stack in stacks] == wanted
        assert all([each["inlined"] for each in stack] == [True] * (len(stack) - 1) + [False]
                   for stack in stacks)


def test_every_output_gains_the_frames(host, rubato):
    app = Program(host)
    host.run(STRIP)
    app.trace(app.functions["first_hidden"])
    symbols = "trace", "--symbols", "kept"
    assert re.search(rf"\tleaf \({app.path}\) at {app.path}.c:5 \[inlined\]\n"
                     rf"\ttwig \({app.path}\) at {app.path}.c:9 \[inlined\]\n"
                     rf"\tfirst_hidden(\+0x\w+)? \({app.path}\) at {app.path}.c:15\n",
                     rubato("print", *symbols).stdout)
    assert "seven;first_hidden;twig;leaf " in rubato("export", *symbols, "--format", "folded",
                                                     "-o", "-").stdout
    rows = rubato("report", *symbols, "--view", "profile", "--format", "json").json()
    assert {row["function"] for row in rows["views"]["profile"]} == {"first_hidden", "twig", "leaf"}
    address = hex(BASE + app.functions["first_hidden"][0])
    assert "\tfirst_hidden" in rubato("search", *symbols, "--value", address).stdout
    assert " leaf" in rubato("analyse", *symbols, "--plugin", "profiler").stdout
    rubato("export", *symbols, "--format", "perfetto", "-o", "out.pftrace")
    assert b"twig" in (host.dir / "out.pftrace").read_bytes()


def test_files_are_matched_by_build_id_alone(host, rubato):
    app = record(host)
    Program(host, "other", flags="-Dsink=other_sink")
    right = f".build-id/{app.build_id[:2]}/{app.build_id[2:]}.debug"
    host.run(f"install -D other wrong/{right}; cp other wrong/app; mkfifo wrong/pipe;"
             f"ln -s . wrong/loop; cp app wrong/stripped; install -D kept/deep/any tree/{right}")
    assert frames(rubato, "--symbols", "wrong") == frames(rubato) == ["null"]
    assert frames(rubato, "--symbols", "wrong", "--symbols", "tree")[-1] == "first_hidden"
    assert frames(rubato, "--symbols", ".")[-1] == "first_hidden"
    missing = rubato("print", "trace", "--symbols", "nowhere", check=False)
    assert missing.status and "cannot read symbols from nowhere: No such" in missing.stderr


@pytest.fixture
def server(host):
    """Serves the folder `served` on the loopback, and keeps the paths that were asked for."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            made.asked.append(self.path)

        def log_error(self, *_):
            pass

    made = http.server.HTTPServer(("127.0.0.1", 0),
                                  functools.partial(Handler, directory=host.dir / "served"))
    made.asked = []
    made.env = {**host.env, "DEBUGINFOD_URLS": f"http://127.0.0.1:{made.server_port}",
                "DEBUGINFOD_CACHE_PATH": str(host.dir / "cache"), "no_proxy": "127.0.0.1"}
    threading.Thread(target=made.serve_forever, args=[0.02]).start()
    yield made
    made.shutdown()
    made.server_close()


def test_a_server_is_asked_only_if_the_user_has_named_it(host, rubato, server):
    path = f"/buildid/{record(host).build_id}/debuginfo"
    host.run(f"install -D kept/deep/any served{path}")
    assert "DEBUGINFOD_URLS" not in host.env and frames(rubato) == ["null"]
    assert frames(rubato, "--symbols", "kept", env=server.env)[-1] == "first_hidden"
    rubato("info", "trace", env=server.env)
    assert server.asked == []
    first = rubato("print", "trace", env=server.env)
    assert "\tfirst_hidden" in first.stdout and "fetching the debug file of" in first.stderr
    again = rubato("print", "trace", env=server.env)
    assert (again.stdout, again.stderr, server.asked) == (first.stdout, "", [path])


def test_a_server_s_wrong_file_or_none_gives_no_name(host, rubato, server):
    path = f"/buildid/{record(host).build_id}/debuginfo"
    assert frames(rubato, env=server.env) == ["null"]
    Program(host, "other", flags="-Dsink=other_sink")
    host.run(f"rm -r cache; install -D other served{path}")
    assert frames(rubato, env=server.env) == ["null"]
    assert server.asked == [path, path]


def test_starting_loads_no_network_library(host):
    assert not re.search("curl|debuginfod", host.call("ldd", host.bin / "rubato").stdout)
