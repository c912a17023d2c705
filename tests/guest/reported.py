# SPDX-License-Identifier: MIT
"""Recording for reports, in which a wait for one of the host's folders would be a true stall."""
import base64
import shlex

from harness.guest import copying_to


def in_memory(guest, script, *programs):
    """Runs the script in /tmp, with only bash, rubato and these programs."""
    inside = f"""
        mount --bind /run/usr/etc /etc; mount --bind /run/usr /usr; cd /tmp; cd .; set -f
        export PATH=/bin LC_ALL=C
        {script}"""
    return guest.run(f"""
        {copying_to("/run/usr", "bash", "rubato", *programs)}; mkdir -p /run/usr/etc
        unshare -m bash -ec {shlex.quote(inside)} >/tmp/output; cat /tmp/output""", timeout=240)


def record(guest, script, options, *programs):
    """Traces such a script, and leaves "trace" in guest.dir."""
    command = f"rubato record {options} -o trace -- bash -ec {shlex.quote(script)}"
    result = in_memory(guest, f"exec {command}", *programs)
    guest.run("cp -r /tmp/trace .", timeout=240)
    return result


def run_from_memory(guest, host, script, *traces, meanwhile=lambda job: None):
    """Brings back these traces from /tmp."""
    guest.move_into_memory("rubato")
    job = guest.start(f"{script}; tar c {' '.join(traces)} | base64")
    meanwhile(job)
    packed = job.wait(timeout=30).stdout
    guest.stop()
    host.call("tar", "x", input=base64.b64decode(packed))
