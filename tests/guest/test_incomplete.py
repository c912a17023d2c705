# SPDX-License-Identifier: MIT
"""Events that the kernel withholds are counted, or the time of that is marked."""
import json
import re

import pytest

from harness.daemon import use_route

FIRE = "/sys/module/driver/parameters/fire"
BURST = "/sys/module/driver/parameters/burst"
HIDING = "with-bpf $(</sys/kernel/tracing/events/driver/driver_numbers/id)"
ONLINE = "/sys/devices/system/cpu/cpu1/online"


@pytest.fixture
def driver(tracer):
    tracer.insmod("driver")
    return tracer


def record(guest, options, script, launcher=""):
    """Returns what `record` says."""
    (guest.dir / "script").write_text(script)
    return guest.run(f"""
        {launcher} rubato record {options} -o /tmp/trace -- bash -e script
        cp -r /tmp/trace .""").stderr


def named(rubato, trace, name):
    return [event for event in rubato.events(trace) if event["event"].endswith(name)]


def kinds(stretches):
    return {(each["cause"], each.get("event"), each["counted"]) for each in stretches}


@pytest.mark.newest
def test_what_a_bpf_program_hides_for_part_of_a_trace_is_counted(driver, rubato):
    said = record(driver, "-e driver_numbers,driver_text", f"""
        echo 200 >{BURST}; rubato mark before
        {HIDING} taskset -c 1 sh -c 'echo 200 >{BURST}'
        rubato mark after; sleep 0.3; echo 200 >{BURST}""")
    assert "driver:driver_numbers is incomplete on CPU 1: a BPF program" in said
    assert ", 200 lost: " in said and "--buffer" not in said
    assert len(named(rubato, "trace", "driver_numbers")) == 400
    assert len(named(rubato, "trace", "driver_text")) == 600

    info = rubato.info("trace")
    assert [cpu["lost"] for cpu in info["cpus"]] == [0, 200]
    assert kinds(info["incomplete"]) == {("bpf", "driver:driver_numbers", True)}
    before, after = named(rubato, "trace", "rubato:mark")
    for text in named(rubato, "trace", "driver_text"):
        inside = any(each["since"] <= text["time"] <= each["until"] + 10**7
                     for each in info["incomplete"])
        assert inside == (before["time"] < text["time"] < after["time"])
    assert "a BPF program" in rubato("report", "trace").stdout


def test_a_miss_that_a_filter_might_have_dropped_is_marked_and_not_counted(driver, rubato):
    said = record(driver, "-e driver_numbers --where 'c == 3'",
                  f"{HIDING} sh -c 'echo 10 >{BURST}'")
    assert ", 0 lost, incomplete: " in said
    assert kinds(rubato.info("trace")["incomplete"]) == {("bpf", "driver:driver_numbers", False)}


@pytest.mark.newest
@pytest.mark.parametrize("route", ["generated", "bridged"])
def test_a_trace_that_misses_nothing_is_not_marked(driver, rubato, route):
    """Not by its own wake-ups, by a program with nothing to hide, or by another task's misses."""
    use_route(driver, route)
    # Perf is busy while it wakes the follower of mappings, so an IPI for that would be a real miss.
    one_cpu = "taskset -c 0" if route == "bridged" else ""
    said = record(driver, "-e 'driver_numbers,ipi*:*,page_fault_kernel,kprobe:__do_sys_getppid' "
                  "--stacks driver_numbers --profile 100 --subbuf-size 4K --buffer 4M "
                  "--comm bash", f"""
        echo 500 >{BURST}; {HIDING} true; {HIDING} sh -c 'echo 10 >{BURST}'""", one_cpu)
    info = rubato.info("trace")
    assert (info["lost"], info["incomplete"]) == (0, []) and "incomplete" not in said
    assert len(named(rubato, "trace", "driver_numbers")) == 500


def test_an_event_inside_another_is_counted(driver, rubato):
    record(driver, "-e driver_state,driver_kinds", f"echo 999 >{FIRE}")
    info = rubato.info("trace")
    assert (info["events"], info["lost"]) == (2, 1)
    assert kinds(info["incomplete"]) == {("perf_busy", "driver:driver_state", True)}


@pytest.mark.newest
def test_a_short_visit_of_a_program_to_a_dynamic_probe_is_marked(tracer, rubato):
    record(tracer, "-e kprobe:__do_sys_getppid", """
        rubato mark before
        with-bpf $(cat /sys/kernel/tracing/events/rubato_probes/*/id) call-chain 3
        rubato mark after; sleep 1; call-chain 2""")
    stretch, = rubato.info("trace")["incomplete"]
    assert kinds([stretch]) == {("bpf", "kprobe:__do_sys_getppid", False)}
    before, after = named(rubato, "trace", "rubato:mark")
    seen = [event for event in named(rubato, "trace", "getppid") if event["comm"] == "call-chain"]
    assert len(seen) == 2
    assert before["time"] < stretch["since"] < after["time"] and stretch["until"] < seen[0]["time"]


@pytest.mark.parametrize("route", ["generated", "bridged"])
def test_a_cpu_that_goes_and_comes_has_its_events_counted_and_its_samples_marked(
        tracer, rubato, route):
    """The kernel's own tracer sees every step that the CPU takes, and so does a generated probe."""
    use_route(tracer, route)
    record(tracer, "-e cpuhp_exit --profile 100", f"""
        cd /sys/kernel/tracing
        echo 1 >events/cpuhp/cpuhp_exit/enable; echo 1 >tracing_on
        echo 0 >{ONLINE}; sleep 0.3; rubato mark away; echo 1 >{ONLINE}
        echo 0 >events/cpuhp/cpuhp_exit/enable; grep -c cpuhp_exit: trace >/tmp/steps
        sleep 0.5; rubato mark back""")
    info = rubato.info("trace")
    steps = int(tracer.run("cat /tmp/steps").stdout)
    assert (info["lost"] > 0) == (route == "bridged")
    assert len(named(rubato, "trace", "cpuhp_exit")) + info["lost"] == steps
    going, coming = (each for each in info["incomplete"] if not each["counted"])
    assert kinds([going, coming]) == {("hotplug", "rubato:sample", False)}
    away, back = named(rubato, "trace", "rubato:mark")
    assert going["until"] < away["time"] < coming["since"] < coming["until"] < back["time"]
    assert going["cpu"] == coming["cpu"] == 1


def test_throttled_samples_are_marked(tracer, rubato):
    rate = "/proc/sys/kernel/perf_event_max_sample_rate"
    record(tracer, "-e mark --profile 2000", f"""
        usual=$(<{rate}); trap "echo $usual >{rate}" EXIT
        echo 100 >{rate}; call-chain 1 300""")
    assert kinds(rubato.info("trace")["incomplete"]) == {("throttled", "rubato:sample", False)}


@pytest.mark.newest
@pytest.mark.parametrize("depth, marked", [(62, set()),
                                           (70, {("deep_returns", "uretprobe:descend", False)})])
def test_returns_that_nest_too_deep_are_marked(tracer, rubato, depth, marked):
    """Only the kernel's own uretprobe has this limit, and an argument on the stack takes that."""
    record(tracer, "-e 'uretprobe:deep-calls:descend sp=$stack'", f"deep-calls {depth}")
    assert len(named(rubato, "trace", "descend")) == min(depth, 64)
    assert kinds(rubato.info("trace")["incomplete"]) == marked


def test_each_chunk_and_snapshot_says_what_it_lacks(driver, daemon, rubato):
    probes = "kprobe:__x64_sys_semtimedop,kprobe:perf_tp_event"
    driver.run(f"""
        rubato start chunks -e driver_numbers -o /tmp/chunks
        rubato start flight -e driver_numbers --mode overwrite -o /tmp/flight
        rubato rotate chunks
        {HIDING} sh -c 'echo 5 >{BURST}; rubato rotate chunks; echo 7 >{BURST}'
        sleep 0.2; rubato rotate chunks; rubato snapshot flight
        rubato recover /proc/kcore -o /tmp/recovered""")
    doubt, = daemon.status("chunks")["incomplete"]
    assert (doubt["cause"], doubt["event"], doubt["lost"]) == ("bpf", "driver:driver_numbers", 12)
    said = driver.run("rubato status flight; rubato stop flight; rubato stop chunks")
    assert "a BPF program" in said.stdout and said.stderr.count("a BPF program") == 2
    driver.run(f"""
        rubato start probes -e {probes} -o /tmp/probes
        many-sleepers 3; rubato rotate probes; rubato stop probes
        cp -r /tmp/chunks /tmp/flight /tmp/recovered /tmp/probes .""")

    def lacks(pattern):
        infos = map(rubato.info, sorted(driver.dir.glob(pattern)))
        return [(info["lost"], {each["cause"] for each in info["incomplete"]}) for info in infos]
    assert lacks("chunks/*") == [(0, set()), (5, {"bpf"}), (7, {"bpf"}), (0, set())]
    assert lacks("flight/*") == 2 * [(12, {"bpf"})]
    assert [causes for _, causes in lacks("recovered/*")] == 2 * [{"bpf"}]
    assert lacks("probes/*") == [(3, {"kprobe_missed"}), (0, set())]


def test_a_module_that_comes_while_the_daemon_is_down_marks_the_traces_that_want_it(
        tracer, daemon, rubato):
    tracer.run("""
        rubato start wants -e 'driver*:*' -o /tmp/wants
        rubato start other -e task_rename -o /tmp/other""")
    daemon.kill()
    tracer.run(f"rubato mark down; insmod {tracer.module('driver')}; rubato mark loaded")
    daemon.start()
    tracer.run("until rubato status wants --format json | grep -q until; do sleep 0.1; done")
    said = tracer.run(f"""
        echo 2 >{FIRE}; rubato stop wants; rubato stop other; cp -r /tmp/wants /tmp/other .""")
    assert len(re.findall("a module ran before", said.stderr)) == 1
    stretch, = rubato.info("wants")["incomplete"]
    down, loaded = named(rubato, "wants", "rubato:mark")
    state, = named(rubato, "wants", "driver_state")
    assert stretch["cause"] == "module" and state["fields"]["number"] == 2
    assert down["time"] < stretch["since"] < loaded["time"] < stretch["until"] < state["time"]
    assert rubato.info("other")["incomplete"] == []


@pytest.mark.slow
@pytest.mark.stock_kernel  # 6.12 keeps no room for a later CPU unless it finds a hypervisor
@pytest.mark.machine(kernel="6.1", qemu=("-smp", "2,maxcpus=4"))
def test_a_cpu_that_is_plugged_in_later_is_traced(driver, daemon, rubato, host):
    """The last CPU comes first, and the other while the daemon is down."""
    def plug(cpu):
        slot = free[cpu - 2]
        driver.qmp("device_add", driver=slot["type"], **slot["props"])
        driver.run(f"until test -e /sys/devices/system/cpu/cpu{cpu}/online; do sleep 0.1; done")

    def use(cpu):
        driver.run(f"""echo 1 >/sys/devices/system/cpu/cpu{cpu}/online
            numbered-marks {cpu} 0 1500; sleep 0.3; taskset -c {cpu} sh -c 'echo {cpu} >{FIRE}'""")

    options = "-e driver_state --subbuf-size 4K"
    recorders = [driver.start(f"exec rubato record {options} {more} -- sh -c 'echo up; sleep 999'")
                 for more in ("-o /tmp/plain", "-o /tmp/flat.rbt --compress")]
    for recorder in recorders:
        recorder.expect("up")
    driver.run(f"""
        rubato start chunks {options} -o /tmp/chunks; rubato rotate chunks
        rubato start flight {options} --mode overwrite -o /tmp/flight
        rubato start one {options} --cpu 0 -o /tmp/one""")
    follower = driver.start("exec rubato print --follow chunks -e driver_state")
    free = [cpu for cpu in driver.qmp("query-hotpluggable-cpus") if "qom-path" not in cpu][::-1]
    driver.spoiled = True
    plug(2)
    plug(3)
    use(3)
    follower.expect("number=3")
    driver.run("test $(wc -c </tmp/plain/events_3) -gt 8000; rubato rotate chunks")
    daemon.kill()
    use(2)
    daemon.start()
    assert daemon.status("chunks")["healthy"]
    for recorder in recorders:
        recorder.signal(15)
        assert ", 0 lost: " in recorder.wait(check=False).stderr
    driver.run("""
        rubato stop chunks; rubato stop one; rubato recover /proc/kcore -o /tmp/recovered
        rubato stop flight; cp -r /tmp/{plain,flat.rbt,chunks,flight,one,recovered} .""")

    for trace in ("plain", "flat.rbt", "chunks", "flight", "recovered"):
        info = rubato.info(trace)
        assert [cpu["events"] for cpu in info["cpus"]] == [0, 0, 1501, 1501], trace
        assert (info["lost"], info["incomplete"]) == (0, []), trace
        assert [(event["cpu"], event["fields"]["number"])
                for event in named(rubato, trace, "driver_state")] == [(3, 3), (2, 2)], trace
    assert json.loads((driver.dir / "plain/rubato/schema.json").read_text())["cpus"] == [0, 1, 2, 3]
    assert host.run("babeltrace2 plain").stdout.count("driver_state") == 2
    assert [cpu["cpu"] for cpu in rubato.info("one")["cpus"]] == [0]
    rubato("info", *sorted(driver.dir.glob("chunks/*"), reverse=True))
