# SPDX-License-Identifier: MIT
"""Generated probes. test_every_event.py compares their values with ftrace's."""
import pytest

from harness import changed_headers
from harness.daemon import SMALL_DISK, use_route
from harness.process import run

# What these read is private to the kernel, or not exported, in one release or another.
PRIVATE = {"writeback:writeback_start", "writeback:writeback_written",
           "writeback:balance_dirty_pages", "compaction:mm_compaction_begin",
           "compaction:mm_compaction_end", "thermal:thermal_zone_trip", "tcp:tcp_receive_reset",
           "thermal:thermal_temperature", "thermal:cdev_update"}


def kinds(guest, patterns):
    listing = guest.run(f"rubato list --format json {patterns}", timeout=120).json()
    return {event["name"]: event["kind"] for event in listing["events"]}


@pytest.mark.newest
@pytest.mark.stock_kernel
def test_the_named_sets_need_no_bridge_and_the_module_is_under_a_mebibyte(tracer, tmp_path):
    found = kinds(tracer, "io net memory power kmalloc kfree consume_skb net_dev_queue")
    assert {name for name, kind in found.items() if kind == "bridged"} <= PRIVATE
    assert found["exceptions:page_fault_user"] == found["kmem:kmalloc"] == "generated"
    run("strip", "--strip-debug", "-o", tmp_path / "rubato.ko", tracer.module("rubato"))
    assert (tmp_path / "rubato.ko").stat().st_size < 1 << 20


@pytest.mark.arm
@pytest.mark.newest
def test_fields_filters_stacks_and_triggers_are_the_same_by_either_route(tracer, rubato):
    """The one event has numbers alone, and the other arrays of characters."""
    def record(route):
        use_route(tracer, route)
        assert set(kinds(tracer, "signal_generate task_rename").values()) == {route}
        said = tracer.run(f"""
            rubato record -e signal_deliver,task_rename --where 'sig == 10 || newcomm == "kept*"' \\
                --stacks signal_deliver --mode overwrite --trigger 'newcomm == "kept too"' \\
                -o /tmp/{route} -- bash -c 'trap : USR1 USR2; kill -USR2 $$; kill -USR1 $$
                    for name in kept other "kept too"; do printf "$name" >/proc/self/comm; done'
            cp -r $(ls -d /tmp/{route}/* | tail -n 1) {route}""").stderr
        assert "triggers: 1 fired" in said
        signal, *names = rubato.events(route, "-e", "signal,task")
        stack = [frame["symbol"] for frame in signal["stack"]]
        for event in names:
            event["fields"].pop("pid", None)
        text = rubato("print", route, "-e", "signal").stdout
        return (text[text.index("sig="):].splitlines()[0], stack[stack.index("get_signal"):],
                [event["fields"] for event in names])

    generated = record("generated")
    assert generated == record("bridged")
    assert [fields["newcomm"] for fields in generated[2]] == ["kept", "kept too"]
    # A debugging kernel does not inline the tracepoint.
    stack = [frame["symbol"] for frame in rubato.events("generated", "-e", "signal")[0]["stack"]]
    assert stack[:stack.index("get_signal")] in ([], ["trace_signal_deliver"])


@pytest.mark.parametrize("route, recorded", [("generated", 1), ("bridged", 0)])
def test_a_bpf_program_hides_only_a_bridged_event(tracer, rubato, route, recorded):
    use_route(tracer, route)
    said = tracer.run("""
        rubato record -e task_rename --where 'newcomm == seen' -o trace -- \\
            with-bpf $(</sys/kernel/tracing/events/task/task_rename/id) \\
            bash -c 'printf seen >/proc/self/comm'""").stderr
    assert [each["event"] for each in rubato.events("trace")].count("task:task_rename") == recorded
    assert ("incomplete" in said) == (not recorded)


@pytest.mark.stock_kernel  # the other has ext4 built in
@pytest.mark.newest
def test_a_module_s_events_come_and_go_with_it(tracer, rubato):
    (tracer.dir / "twice").write_text(2 * (SMALL_DISK + """
        touch /mnt/file; rm /mnt/file
        rubato list ext4_unlink_enter | grep generated
        umount /mnt; rm /tmp/disk; rmmod ext4"""))
    said = tracer.run("""
        rubato record -e 'ext4*:ext4_unlink_enter' -o /tmp/trace -- bash -e twice
        cp -r /tmp/trace .""", timeout=180).stderr
    assert "waiting for a module" in said
    assert [event["comm"] for event in rubato.events("trace", "-e", "ext4")] == ["rm", "rm"]


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12")
def test_events_whose_header_has_changed_are_bridged(guest, rubato, tmp_path):
    changed_headers.make(guest.kernel, tmp_path, "modules")
    run("cp", tmp_path / "rubato.ko", guest.dir)
    guest.run("insmod rubato.ko")
    assert kinds(guest, "kmalloc kfree signal_generate signal_deliver consume_skb") == {
        "kmem:kmalloc": "generated", "kmem:kfree": "bridged", "signal:signal_generate": "bridged",
        "signal:signal_deliver": "bridged", "skb:consume_skb": "bridged"}
    guest.run("rubato record -e signal_deliver -o trace -- bash -c 'trap : USR1; kill -USR1 $$'")
    assert rubato.events("trace", "-e", "signal_deliver")[0]["fields"]["sig"] == 10
