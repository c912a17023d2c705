# SPDX-License-Identifier: MIT
"""-o pci:ADDRESS on QEMU's ivshmem-plain, with `rubato receive` outside the guest."""
import os
import random
import signal
import struct

import pytest

from harness.native import await_true
from stored import Recorder, babeltrace, chunks, numbers, summary, unbroken, written

pytestmark = pytest.mark.machine(kernel="6.1")

BOARD_LINE, HEAD = 256, 20
SMALL = "--subbuf-size 4K"


def write_marks(guest, first=0):
    """On both CPUs, until stop_marks()."""
    jobs = [guest.start(f"exec numbered-marks {cpu} {first} 100000000 10000") for cpu in (0, 1)]
    for job in jobs:
        job.expect("writing")
    return jobs


def stop_marks(jobs, earlier=""):
    for job in jobs:
        job.signal()
    return written(earlier + "".join(job.wait().stdout for job in jobs))


def await_progress(series):
    """Until both CPUs have stored more."""
    def sizes():
        return [sum(path.stat().st_size for path in series.glob(f"chunk-*/events_{cpu}"))
                for cpu in (0, 1)]

    before = sizes()
    await_true(lambda: all(now > then + 4000 for now, then in zip(sizes(), before)), "packets came")


def check_marks(series, counts):
    """Each is there once or is counted. Returns how many were lost."""
    lost = 0
    for cpu, count in counts.items():
        streams = unbroken(series, cpu)
        found, missing = numbers(streams), sum(stream.lost for stream in streams)
        assert found == sorted(set(found)) and len(found) + missing == count
        lost += missing
    return lost


def test_a_trace_arrives_whole(tracer, board, host, rubato):
    receiver = board.receive("-o", "got", "--once")
    short = board.output.replace("0000:", "")
    result = tracer.run(f"""rubato record -e mark -o {short} -- \\
        sh -c 'numbered-marks 0 0 30000 & numbered-marks 1 0 30000; wait'""")
    assert summary(result.stderr) == (60000, 0, 0)
    assert "receiving a trace from guest" in receiver.wait().stderr
    assert check_marks(tracer.dir / "got", written(result.stdout)) == 0
    assert babeltrace(host, "got") == (60000, {})
    assert rubato("print", "got", "-e", "mark", "--count").stdout == "60000\n"


def test_either_end_is_killed_at_random(daemon, tracer, board):
    chance, series = random.Random(9), tracer.dir / "got"
    options = ("-o", "got", "--rotate-size", "64K")
    receiver = board.receive(*options)
    tracer.run(f"rubato start far -e mark {SMALL} --buffer 16M -o {board.output}")
    marks = write_marks(tracer)
    for victim in chance.sample(["receiver", "daemon", "both"] * 3, 9):
        await_progress(series)
        if victim != "daemon":
            receiver.end(signal.SIGKILL, check=False)
        if victim != "receiver":
            daemon.kill()
            daemon.start()
        if victim != "daemon":
            receiver = board.receive(*options)
    await_progress(series)
    counts = stop_marks(marks)
    tracer.run("rubato stop far")
    receiver.end()
    print("lost", check_marks(series, counts), "of", counts)


def test_a_receiver_may_come_late_and_be_slow(tracer, board):
    """The first marks are written while it is absent or stopped, so nothing waited for it."""
    series = tracer.dir / "got"
    recorder = Recorder(tracer, f"{SMALL} --buffer 64K -o {board.output}")
    recorder.job.expect("no receiver answers")
    output = tracer.run("numbered-marks 0 0 20000").stdout
    receiver = board.receive("-o", "got", "--once")
    receiver.expect("receiving a trace")
    receiver.process.send_signal(signal.SIGSTOP)
    output += tracer.run("numbered-marks 0 20000 20000").stdout
    receiver.process.send_signal(signal.SIGCONT)
    marks = write_marks(tracer, 40000)
    await_progress(series)
    counts = stop_marks(marks, output)
    recorded, lost, _ = summary(recorder.end())
    receiver.wait()
    assert lost > 20000 and recorded + lost == sum(counts.values())
    assert check_marks(series, counts) == lost
    assert numbers(unbroken(series, 0))[:1000] == list(range(1000))


@pytest.mark.slow
def test_with_no_receiver_at_all_everything_counts_as_lost(tracer, board):
    result = tracer.run(f"rubato record -e mark -o {board.output} -- numbered-marks 0 0 500",
                        check=False)
    assert result.status == 125 and summary(result.stderr) == (0, 500, 0)
    assert "run 'rubato receive' on the board" in result.stderr


def test_garbage_and_forged_indexes_are_refused(tracer, board):
    chance, series = random.Random(3), tracer.dir / "got"
    receiver = board.receive("-o", "got")
    recorder = Recorder(tracer, f"{SMALL} --buffer 16M -o {board.output}")
    marks = write_marks(tracer)
    with open(board.memory, "r+b", buffering=0) as memory:
        def scribble(offset, data, complaint):
            """While the receiver is stopped, so that it cannot put the words right."""
            await_progress(series)
            receiver.process.send_signal(signal.SIGSTOP)
            os.waitpid(receiver.process.pid, os.WUNTRACED)
            os.pwrite(memory.fileno(), data, offset)
            recorder.job.expect(complaint)
            receiver.process.send_signal(signal.SIGCONT)

        scribble(BOARD_LINE + HEAD, struct.pack("<I", 0xfffffff0), "holds an impossible index")
        scribble(0, chance.randbytes(board.memory.stat().st_size), "holds garbage in place")
    await_progress(series)
    counts = stop_marks(marks)
    assert summary(recorder.end()) == (sum(counts.values()), 0, 0)
    receiver.end()
    assert check_marks(series, counts) == 0


def test_the_receiver_rotates_and_keeps(tracer, board, rubato):
    receiver = board.receive("-o", "got", "--once", "--rotate-size", "32K", "--keep-size", "256K")
    tracer.run(f"rubato record -e mark {SMALL} -o {board.output} --compress -- "
               "numbered-marks 0 0 60000")
    receiver.wait()
    series = tracer.dir / "got"
    found = numbers(unbroken(series, 0))
    assert found == list(range(found[0], 60000)) and found[0] > 0
    assert sum(path.stat().st_size for path in series.rglob("*") if path.is_file()) <= 256 << 10
    assert len(chunks(series)) > 2
    assert all(rubato.info(chunk)["lost"] == 0 for chunk in chunks(series))


def test_wrong_addresses_touch_no_device(tracer, board):
    virtio = tracer.run("cd /sys/bus/pci/drivers/virtio-pci; echo 0000:*").stdout.split()[0]
    board.receive()
    holder = Recorder(tracer, f"-o {board.output}")
    for address, words in [("pci:board", "is not a PCI address"), ("pci:", "nothing follows"),
                           ("pci:00:1f.7", "no PCI device 0000:00:1f.7"),
                           ("pci:00:00.0", "no memory to share"),
                           (f"pci:{virtio}", "belongs to the driver virtio-pci"),
                           (board.output, "another trace is using")]:
        result = tracer.run(f"rubato record -e mark -o {address} --duration 1s", check=False)
        assert result.status in (1, 2) and words in result.stderr
    holder.end()
