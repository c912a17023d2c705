# SPDX-License-Identifier: MIT
"""The link's two ends, natively. `export` sends a stored trace as a recorder sends a live one."""
import random
import signal

import pytest

from harness import ROOT
from harness.native import Background, await_true
from host import flat
from host.flat import ACK, END, HELLO, INDEX, Peer

EVENTS = 10000
SEND = ("rubato", "export", "made", "--format", "flat", "-o")


@pytest.fixture
def made(host, rubato):
    """What `print` shows of the trace that is to be sent."""
    host.call("make_trace", "made", EVENTS, "2", "4096")
    return rubato("print", "made").stdout


@pytest.fixture
def blocks(host, made):
    """Of that trace, as on a connection."""
    host.call(*SEND, "a.rbt")
    found = flat.split((host.dir / "a.rbt").read_bytes())
    return [flat.whole(HELLO), *(block for block in found if block.kind != INDEX)]


@pytest.fixture
def memory(host):
    (host.dir / "memory").write_bytes(bytes(128 << 10))
    return host.dir / "memory"


@pytest.fixture
def start(host):
    jobs = []

    def start(*argv):
        jobs.append(Background(host, *argv))
        return jobs[-1]

    yield start
    for job in jobs:
        job.end(signal.SIGKILL, check=False)


def chunks(host):
    return sorted(host.dir.glob("got/chunk-*"))


@pytest.mark.parametrize("sender, receiver", [((), "--compress"), (("--compress",), "")])
def test_a_command_carries_the_link(host, rubato, made, sender, receiver):
    result = host.call(*SEND, f"exec:echo Welcome; rubato receive - -o got {receiver}", *sender)
    assert f"received {EVENTS} events into got" in result.stderr
    assert [chunk.suffix for chunk in chunks(host)] == [".rbt" if receiver else ""]
    assert rubato("print", "got").stdout == made


def test_the_fleets_hook_exports_every_span_once(host, rubato):
    script = (ROOT / "docs/fleet.md").read_text().split("```bash\n")[1].split("```")[0]
    (host.dir / "to-fleet").write_text(script)
    host.call("make_trace", "made", 1500, "1", "4096")
    host.call(*SEND, "exec:rubato receive - -o got --rotate-size 4K --hook 'bash to-fleet fleet'")

    def spans(trace):
        return rubato("print", trace, "-e", "span:syscall", "--time", "utc", "--format",
                      "json").stdout.splitlines()
    exported = host.run("zcat fleet/*/*/*.gz | grep span:syscall").stdout.splitlines()
    assert sorted(exported) == sorted(spans("got"))
    assert len(exported) > sum(len(spans(chunk)) for chunk in chunks(host))


def test_a_receiver_may_store_nothing(host, made):
    before = set(host.dir.iterdir())
    result = host.call(*SEND, "exec:rubato receive -")
    assert f"received {EVENTS} events, and stored none" in result.stderr
    assert set(host.dir.iterdir()) == before


def test_a_command_that_does_not_answer_gets_a_flat_file(host, rubato, made):
    host.call(*SEND, "exec:gzip >a.gz")
    assert host.run("zcat a.gz | rubato print -").stdout == made
    result = host.call(*SEND, "exec:exec >/dev/null; cat; exit 4", check=False)
    assert result.status == 1 and "exit status 4" in result.stderr


def test_a_connection_that_breaks_anywhere_doubles_nothing(host, rubato, made):
    """The first three receivers lose their input in the middle of a block."""
    (host.dir / "flaky").write_text("""echo >>runs
        limit=$(($(wc -l <runs) < 4 ? 70001 : 100000000))
        stdbuf -o0 head -c $limit | rubato receive - -o got --rotate-size 40K""")
    host.call(*SEND, "exec:exec bash flaky # rubato receive")
    assert (host.dir / "runs").read_text().count("\n") > 2
    assert rubato("print", "got").stdout == made
    assert sum(rubato.info(chunk)["events"] for chunk in chunks(host)) == EVENTS


@pytest.mark.parametrize("options, count", [("", 20), ("--compress", 20),
                                            ("--rotate-size 4K", 20), ("--rotate-size 4K", 21)])
def test_a_series_says_that_its_recorder_vanished_until_it_comes_back(host, rubato, made, blocks,
                                                                      options, count):
    """In one of the last two it vanishes between two chunks."""
    def receive(sent):
        (host.dir / "sent").write_bytes(flat.join(sent))
        host.run(f"rubato receive - -o got {options} <sent", check=False)
        return rubato("print", "got", check=False)

    result = receive(blocks[:count])
    assert result.status == 1 and result.stderr.count("the link ended before") == 1
    assert result.stdout.count("\n") == sum(block.events for block in blocks[:count])
    assert "torn off" in rubato("repair", "got", "-o", "copy").stderr
    result = receive(blocks)
    assert (result.status, result.stderr, result.stdout) == (0, "", made)


@pytest.mark.parametrize("form", [(), ("--compress",)], ids=["folders", "flat"])
def test_a_killed_receiver_finds_its_place(host, rubato, made, blocks, memory, start, form):
    """Each time the sender goes back further than what was acknowledged."""
    peer, chance = Peer(memory, Peer.HOST), random.Random(5)
    packets = [n for n, block in enumerate(blocks) if block.events]
    done = packets[0]
    for upto in (*sorted(chance.sample(packets, 3)), len(blocks)):
        receiver = start("rubato", "receive", memory, "-o", "got", "--rotate-size", "32K", *form)
        sent = blocks[:packets[0]] + blocks[max(packets[0], done - 4):upto]
        peer.connect()
        peer.send(flat.join(sent) + flat.join(blocks[upto:upto + 1])[:1000])
        while peer.block().offset < len(sent):
            pass
        receiver.end(signal.SIGKILL, check=False)
        done = upto
    assert rubato("print", "got").stdout == made
    assert sum(rubato.info(chunk)["events"] for chunk in chunks(host)) == EVENTS


def test_shared_memory_carries_one_trace_after_another(host, rubato, memory, start):
    """A packet of the first is larger than the memory."""
    host.call("make_trace", "large", 50000, "1", 1 << 20)
    receiver = start("rubato", "receive", memory, "-o", "got")
    receiver.expect("waiting")
    for trace in ("large", ROOT / "tests/samples/version-1"):
        rubato("export", trace, "--format", "flat", "-o", f"pci:{memory}")
    assert "another receiver is using" in rubato("receive", memory, check=False).stderr
    assert "received 50974 events" in receiver.end().stderr
    assert [rubato.info(chunk)["events"] for chunk in chunks(host)] == [50000, 974]


def test_the_receiver_survives_a_wrong_sender(host, rubato, made, blocks, memory, start):
    receiver = start("rubato", "receive", memory, "-o", "got")
    peer, good = Peer(memory, Peer.HOST), flat.join(blocks[:20])
    for wrong, complaint in [
        (lambda: peer.set(head=len(peer.out)), "an impossible index"),
        (lambda: peer.set(tail=40000), "an impossible index"),
        (lambda: peer.set(magic=7), "garbage in place"),
        (lambda: peer.send(flat.flip(good, len(good) - 50)), "a damaged block"),
        (lambda: peer.send(bytes(blocks[0]._replace(version=2))), "a newer Rubato"),
        (lambda: peer.send(bytes(blocks[20]._replace(part=1))), "cannot read a trace's schema"),
    ]:
        seen = receiver.log.count(complaint)
        peer.connect()
        wrong()
        receiver.expect(complaint, seen + 1)
    host.call(*SEND, f"pci:{memory}")
    receiver.end()
    assert rubato("print", "got").stdout == made


@pytest.mark.parametrize("wrong", [
    lambda peer: peer.send(bytes(flat.whole(ACK, 10**6))),
    lambda peer: peer.send(b"garbage" * 20),
    lambda peer: peer.send(bytes(flat.whole(flat.ADVICE, 0, bytes(9000)))),
    lambda peer: peer.set(tail=len(peer.out) - 1),
    lambda peer: peer.set(head=1 << 31),
], ids=["acknowledgement", "garbage", "long-advice", "tail", "head"])
def test_the_sender_survives_a_wrong_receiver(made, blocks, memory, start, wrong):
    sender, peer = start(*SEND, f"pci:{memory}"), Peer(memory, Peer.BOARD)
    peer.connect()
    assert peer.block().kind == HELLO
    wrong(peer)
    await_true(lambda: peer.other("session") != peer.own("echo"), "the sender hung up")
    peer.connect()
    got = []
    while not got or got[-1].kind != END:
        got.append(peer.block())
        peer.send(bytes(flat.whole(ACK, len(got))))
    sender.wait()
    assert [block.body for block in got] == [block.body for block in blocks]


def test_damage_on_a_one_way_pipe_is_skipped_and_reported(host, rubato, blocks):
    victim = [block for block in blocks if block.events][9]
    data = (host.dir / "a.rbt").read_bytes()
    result = rubato("receive", "-", "-o", "got", input=flat.flip(data, victim.end - 1), check=False)
    assert result.status == 1 and "a damaged block" in result.stderr
    info = rubato.info("got")
    assert (info["events"], info["lost"]) == (EVENTS - victim.events, victim.events)


def test_the_receiver_rotates_keeps_and_runs_hooks(host, rubato, made):
    host.call(*SEND, "exec:rubato receive - -o got --rotate-size 16K --keep-size 96K --hook echo")
    kept = chunks(host)
    assert 1 < len(kept) < int(kept[-1].name.split("-")[1])
    assert sum(path.stat().st_size for path in host.dir.glob("got/*/events_*")) <= 96 << 10
    assert rubato("print", "got").stdout.splitlines()[-1] == made.splitlines()[-1]
    result = host.run("rubato export made --format flat -o - | "
                      "rubato receive - -o more --rotate-size 64K --hook echo")
    hooked = (result.stdout + result.stderr).count("more/chunk-")
    assert hooked == len(list(host.dir.glob("more/*"))) > 1


def test_wrong_usage_names_the_cause(host, rubato, made, memory):
    host.call(*SEND, "a.rbt")
    before = (host.dir / "a.rbt").read_bytes()
    for line, status, words in [
        ("receive", 2, "name the source"), ("receive - --keep-size 1G", 2, "add -o DIR"),
        ("receive - -o -", 2, "stores in a folder"), ("receive absent", 1, "cannot open absent"),
        ("receive a.rbt", 1, "receive - <FILE"), ("receive made/metadata", 1, "too small"),
        ("receive /dev/zero", 1, "--size"), ("receive memory --size 1M", 1, "too small"),
        ("receive - </dev/zero", 1, "not a flat trace"), ("receive -", 1, "not a flat trace"),
        ("receive - -o made <a.rbt", 1, "holds a trace"),
        ("repair made -o PCI:$PWD/a.rbt", 1, "not the shared memory of a link"),
        ("repair made -o folder --compress", 2, "end the name in .rbt"),
    ]:
        result = host.run(f"rubato {line}", check=False)
        assert result.status == status and words in result.stderr, line
    assert (host.dir / "a.rbt").read_bytes() == before
