# SPDX-License-Identifier: MIT
"""Plays an incident in a guest."""
import shlex
import shutil

from harness import build, kernel

from . import FOLDER, MACHINES, programs

RECORDERS = ("module", "ftrace")


def _modules(incident, recorder):
    own = {"rubato"} if recorder == "module" else set()
    return build.modules_among({*own, *incident.needs.split()})


def prepare(incident, recorder):
    """Builds and fetches what it needs, which takes no guest. Returns the guest's script."""
    modules = _modules(incident, recorder)
    names = [name for name in incident.needs.split() if name not in modules]
    build.PLAIN.make({*programs.ALWAYS, *names})
    build.modules(kernel.get(MACHINES[incident.machine]["kernel"]), set(modules))
    sources = [FOLDER / "frame.sh", FOLDER / "servers.sh", incident.script]
    return f"export RUBATO_RECORDER={recorder}\n" + programs.into_memory(names) + "".join(
        f"source {shlex.quote(str(path))}\n" for path in sources)


def record(guest, incident, script, recorder):
    """Leaves the trace and the log in guest.dir. It fails unless the script has proved its case."""
    __tracebackhide__ = True
    for module in _modules(incident, recorder):
        guest.insmod(module)
    shutil.rmtree(guest.dir / incident.name, ignore_errors=True)
    trace = shlex.quote(str(guest.dir / incident.name))
    result = guest.run(f"{script}((proofs)) || fail 'nothing was proved'; cp -r /tmp/trace {trace}",
                       timeout=180)
    incident.log(guest.dir).write_text(result.stdout)
