# SPDX-License-Identifier: MIT
"""Recording for reports, in which a wait for one of the host's folders would be a true stall."""
import re
import shlex
import shutil

from harness import build
from harness.process import run


def record(guest, script, options, *programs):
    """Runs the script in /tmp with only these programs, and leaves "trace" in guest.dir."""
    paths = [shutil.which(name, path=f"{build.PLAIN.bin}:/usr/bin:/usr/sbin")
             for name in ("bash", "rubato", *programs)]
    libraries = set(re.findall(r"(?<=[\t ])/\S+", run("ldd", *paths).stdout))
    inside = f"""
        mount --bind /run/usr/etc /etc; mount --bind /run/usr /usr; cd /tmp; cd .; set -f
        export PATH=/bin LC_ALL=C
        exec rubato record {options} -o trace -- bash -ec {shlex.quote(script)}"""
    return guest.run(f"""
        mkdir -p /run/usr/{{bin,etc}}; cp {' '.join(paths)} /run/usr/bin
        cp --parents {' '.join(libraries)} /run/usr
        unshare -m bash -ec {shlex.quote(inside)} >/tmp/output
        cp -r /tmp/{{trace,output}} .; cat output""", timeout=240)
