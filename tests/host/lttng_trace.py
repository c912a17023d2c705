# SPDX-License-Identifier: MIT
"""Writes small kernel traces, laid out and named as two versions of LTTng have them."""
import struct
import uuid

UUID = uuid.UUID("0123456789abcdef0123456789abcdef")
PACKET_SIZE = 4096
START = 100 * 10**9
OFFSET = 1_700_000_000 * 10**9
TYPES = {"i": "s32", "I": "u32", "q": "s64", "Q": "u64"}
METADATA = """/* CTF 1.8 */
typealias integer {{ size = 8; align = 8; signed = false; }} := u8;
typealias integer {{ size = 8; align = 8; signed = false; encoding = UTF8; }} := letter;
typealias integer {{ size = 32; align = 8; signed = false; }} := u32;
typealias integer {{ size = 32; align = 8; signed = true; }} := s32;
typealias integer {{ size = 64; align = 8; signed = false; }} := u64;
typealias integer {{ size = 64; align = 8; signed = true; }} := s64;
trace {{
    major = 1; minor = 8; uuid = "{uuid}"; byte_order = le;
    packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; {instance} }};
}};
env {{
    hostname = "box"; domain = "{domain}"; kernel_release = "{release}";
    tracer_name = "lttng-modules"; tracer_major = 2; tracer_minor = {minor};
    tracer_patchlevel = 18;
}};
clock {{ name = "monotonic"; freq = 1000000000; offset = {offset}; }};
typealias integer {{ size = 64; align = 8; map = clock.monotonic.value; }} := time;
stream {{
    id = 0;
    event.header := struct {{ u32 id; time timestamp; }};
    packet.context := struct {{
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size; {sequence}
        u64 events_discarded; u32 cpu_id;
    }};
    {context}
}};
"""
WAKE = "comm:c tid:i prio:i target_cpu:i"
# By name: its fields, each with a letter of `struct`; c for a task's name, s for a string, or v for
# a length and bytes.
CLASSES = {
    "sched_switch": "prev_comm:c prev_tid:i prev_prio:i prev_state:q next_comm:c next_tid:i "
                    "next_prio:i",
    "sched_wakeup": WAKE,
    "sched_process_fork": "parent_comm:c parent_tid:i parent_pid:i child_comm:c child_tid:i "
                          "child_pid:i",
    "block_rq_issue": "dev:I sector:Q nr_sector:I bytes:I rwbs:I",
    "block_rq_complete": "dev:I sector:Q nr_sector:I errors:i rwbs:I",
    "irq_softirq_entry": "vec:I",
    "power_cpu_frequency": "state:I cpu_id:I",
    "syscall_entry_read": "fd:I count:Q",
    "syscall_exit_read": "ret:q buf:Q",
    "sys_close": "fd:I",
    "sys_unknown": "id:I",
    "exit_syscall": "ret:i",
    "lttng_statedump_process_state": "tid:i pid:i name:c file_table_address:Q",
    "lttng_statedump_file_descriptor": "file_table_address:Q fd:i flags:I filename:s",
    "lttng_statedump_block_device": "dev:I diskname:s",
    "lttng_statedump_end": "",
    "syscall_entry_connect": "fd:i v4addr:v",
}


def declare(fields):
    def one(name, kind):
        if kind == "c":
            return f"letter _{name}[16];"
        if kind == "v":
            return (f"\ninteger {{ size = 32; align = 8; }} __{name}_length;\n"
                    f"u8 _{name}[ __{name}_length ];")
        return f"{TYPES.get(kind, 'string')} _{name};"
    return "struct { " + " ".join(one(*field.split(":")) for field in fields.split()) + " };"


def encode(fields, values):
    def one(kind, value):
        if kind in TYPES:
            return struct.pack("<" + kind, value)
        if kind == "v":
            return struct.pack("<I", value[0]) + bytes(value[1:])
        return value.encode().ljust(16 if kind == "c" else len(value) + 1, b"\0")
    kinds = [field[-1] for field in fields.split()]
    return b"".join(one(*pair) for pair in zip(kinds, values, strict=True))


class Trace:
    def __init__(self, minor=13, release="6.1.0", domain="kernel", context=""):
        self.minor, self.context = minor, context
        is_new = minor >= 8
        self.metadata = METADATA.format(
            uuid=UUID, minor=minor, release=release, domain=domain, offset=OFFSET,
            instance="u64 stream_instance_id;" * is_new, sequence="u64 packet_seq_num;" * is_new,
            context=f"event.context := {declare(context)}" if context else "")
        for number, (name, fields) in enumerate(CLASSES.items()):
            self.metadata += (f'event {{ name = "{name}"; id = {number}; stream_id = 0; '
                              f"fields := {declare(fields)}\n}};\n")
        self.streams = {}

    def packet(self, cpu, *events, discarded=0):
        """An event is microseconds, a name, and the values of its context and fields.

        `discarded` is the stream's total at the packet's end.
        """
        packets = self.streams.setdefault(cpu, [])
        body = b"".join(
            struct.pack("<IQ", list(CLASSES).index(name), START + time * 1000) +
            encode(f"{self.context} {CLASSES[name]}", values) for time, name, *values in events)
        begin = packets[-1][0] if packets else START
        end = START + events[-1][0] * 1000 + 500
        is_new = self.minor >= 8
        size = 68 + 16 * is_new + len(body)
        padded = -(-size // PACKET_SIZE) * PACKET_SIZE
        words = [*[cpu] * is_new, begin, end, 8 * size, 8 * padded, *[len(packets)] * is_new,
                 discarded]
        header = struct.pack(f"<I16sI{len(words)}QI", 0xc1fc1fc1, UUID.bytes, 0, *words, cpu)
        packets.append((end, (header + body).ljust(padded, b"\0")))
        return self

    def write(self, folder):
        folder.mkdir(parents=True)
        (folder / "metadata").write_text(self.metadata)
        for cpu, packets in self.streams.items():
            (folder / f"channel0_{cpu}").write_bytes(b"".join(data for _, data in packets))
        return folder
