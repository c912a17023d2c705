# SPDX-License-Identifier: MIT
"""What each of the four plug-ins achieves, against a run without it. With -s, the figures show."""
import re
from statistics import median

import pytest

from advised import DISK, POLICY, READAHEAD, Recorder, slow_cpus, until

pytestmark = pytest.mark.machine(kernel="6.1")

READS = "-e 'sys_*_openat,sys_*_read,sys_*_pread64,sys_enter_close' --comm cat --comm 'scattered*'"
SEQUENTIAL = "for file in /mnt/part*; do cat $file; sleep 0.2; done >/dev/null"
SCATTERED = "scattered-reads /mnt/part0 400"
HOT = 16


@pytest.mark.slow
def test_the_tuner_cuts_wakeup_latency(tracer):
    def waits_us():
        return sorted(map(int, tracer.run("busy-waker 15 18e6").stdout.split()))

    slow_cpus(tracer)
    without = waits_us()
    recorder = Recorder(tracer, "-e span:wakeup --allow frequency-floor=1.8GHz",
                        "tuner,floor=1.8GHz,comm=waiter,hold=1s")
    until(tracer, f"busy-waker 2 18e6; [ $(<{POLICY}0/scaling_min_freq) = 1800000 ]")
    tuned = waits_us()
    until(tracer, f"[ $(<{POLICY}0/scaling_min_freq) = 300000 ]")
    recorder.stop()
    print(f"median wake-up latency: {median(without)} us untuned, {median(tuned)} us tuned")
    # A busy host can lengthen any wait, but shorten none.
    assert tuned[0] < without[0] / 2


@pytest.mark.parametrize("reader, allowed", [
    pytest.param(SEQUENTIAL, "readahead=4M", id="sequential"),
    pytest.param(SCATTERED, "prefetch=8M@/mnt", id="repeated", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_cache_optimiser_cuts_disk_requests(tracer, reader, allowed):
    def requests():
        return int(tracer.run(f"""echo 1 >/proc/sys/vm/drop_caches
            read -r before _ </sys/block/loop0/stat; {reader}
            read -r after _ </sys/block/loop0/stat; echo $((after - before))""").stdout)

    tracer.run(f"""{DISK} echo 128 >{READAHEAD}
        for i in 0 1 2 3 4 5; do head -c 8M /dev/zero >/mnt/part$i; done; sync""")
    without = requests()
    recorder = Recorder(tracer, f"{READS} --allow {allowed}", "cache,below=/mnt/")
    first = requests()
    if reader == SEQUENTIAL:
        until(tracer, f"[ $(<{READAHEAD}) = 2048 ]")
    second = requests()
    recorder.stop()
    print(f"requests: {without} without the optimiser; with it {first}, and then {second}")
    assert second < without * 0.6


def test_the_detector_flags_a_departure_and_nothing_else(tracer, rubato):
    def watch(name, options, script):
        recorder = Recorder(tracer, "-e syscalls --comm find --allow alert",
                            f"detector,model=/tmp/model{options}")
        tracer.run(script)
        if name == "planted":
            recorder.job.expect("advice from detector")
        return recorder.stop(name)

    tracer.run("""mkdir -p /tmp/{a/{1,2,3}/{x,y},b/{1,2}/x/y/z,c/{p,q,r,s}/t}
        touch /tmp/a/{1,2}/{f,x/g} /tmp/b/1/x/{f,g,h} /tmp/c/{p,r}/{e,f,t/g}""")
    watch("training", ",learn", "find /tmp/a -type f; find /tmp/b -type f")
    assert "detector: 0 alerts" in watch("fresh", "", "find /tmp/c -type f")
    watch("planted", "", r"find /tmp/c -type f -exec true \;")
    alerts = [event["fields"]["text"] for event in rubato.events("planted", "-e", "mark")]
    assert any(re.search(r"alert find \(thread \d+\) made a call that it never has", text)
               for text in alerts)


def test_the_profilers_order_shrinks_a_programs_resident_code(tracer, host):
    """Idle code lies between its hot functions. Gold itself would gather any called hot*."""
    def link(name, *options):
        host.call("cc", "-O1", "-fno-toplevel-reorder", "-ffunction-sections", "-fuse-ld=gold",
                  *options, "-o", name, "app.c")

    def resident_kb(name):
        return int(re.search(rf"r-xp .*/{name}\n(?:.*\n)*?Rss: +(\d+)",
                             tracer.run(f"cp {name} /tmp; /tmp/{name} 0").stdout)[1])

    includes = "#include <stdio.h>\n#include <stdlib.h>\n#include <time.h>\n"
    (host.dir / "app.c").write_text(includes + "".join(
        f"__attribute__((noipa)) void busy{i}(void) {{ for (volatile int i = 20000; i; i--); }}\n"
        f'void cold{i}(void) {{ __asm__(".skip 262144"); }}\n' for i in range(HOT)) + f"""
        int main(int argc, char **argv) {{
            do {{ {"".join(f"busy{i}();" for i in range(HOT))} }} while (clock() < atoi(argv[1]));
            FILE *maps = fopen("/proc/self/smaps", "r");
            for (int c; (c = getc(maps)) != EOF;) putchar(c);
        }}""")
    link("app")
    without = resident_kb("app")
    recorder = Recorder(tracer, "-e sched_process_exec --profile 499 --flush-every 100ms",
                        f"profiler,object=app,order={tracer.dir}/order,sections,every=500ms")
    tracer.run("/tmp/app 1500000 >/dev/null")
    recorder.job.expect("(app)")
    recorder.stop()
    order = (host.dir / "order").read_text().split()
    assert {f".text.busy{i}" for i in range(HOT)} <= set(order) and "cold" not in "".join(order)
    link("ordered", "-Wl,--section-ordering-file=order")
    ordered = resident_kb("ordered")
    print(f"resident code: {without} KiB as written, {ordered} KiB in the profiler's order")
    assert ordered < without / 3
