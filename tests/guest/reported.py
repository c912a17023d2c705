# SPDX-License-Identifier: MIT
"""Recording for reports, in which a wait for one of the host's folders would be a true stall."""
import re
import shlex
import shutil

from harness import build
from harness.process import run


def in_memory(guest, script, *programs):
    """Runs the script in /tmp, with only bash, rubato and these programs."""
    paths = [shutil.which(name, path=f"{build.PLAIN.bin}:/usr/bin:/usr/sbin")
             for name in ("bash", "rubato", *programs)]
    libraries = set(re.findall(r"(?<=[\t ])/\S+", run("ldd", *paths).stdout))
    inside = f"""
        mount --bind /run/usr/etc /etc; mount --bind /run/usr /usr; cd /tmp; cd .; set -f
        export PATH=/bin LC_ALL=C
        {script}"""
    return guest.run(f"""
        mkdir -p /run/usr/{{bin,etc}}; cp {' '.join(paths)} /run/usr/bin
        cp --parents {' '.join(libraries)} /run/usr
        unshare -m bash -ec {shlex.quote(inside)} >/tmp/output; cat /tmp/output""", timeout=240)


def record(guest, script, options, *programs):
    """Traces such a script, and leaves "trace" in guest.dir."""
    command = f"rubato record {options} -o trace -- bash -ec {shlex.quote(script)}"
    result = in_memory(guest, f"exec {command}", *programs)
    guest.run("cp -r /tmp/trace .", timeout=240)
    return result
