# SPDX-License-Identifier: MIT
"""What a logged message costs, natively, beside text logging, spdlog and Quill.

Debian has no Quill, so that row needs micromamba. Every logger writes to a file in the build
folder. Runs take turns, and each figure is the best of them.
"""
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, CACHE, ROOT, build, process
from harness.table import Table, Targets

HERE = Path(__file__).parent
ROUNDS = 7
MANY, FEW = 4_000_000, 200_000
BESIDE_SYSCALLS = ("disabled", "rubato", "fprintf", "write")


@dataclass
class Figures:
    cpu: float
    elapsed: float
    median: float
    tail: float
    size: float


def compile_program(name, *command):
    library = build.PLAIN.path / "common/log"
    process.run(*command, "-O2", f"-I{ROOT}/common/log/include", HERE / "log_cost.c",
                f"-L{library}", f"-Wl,-rpath,{library}", "-lrubato-log",
                "-lfmt" if "spdlog" in name else "-pthread", "-o", BUILD / name)
    return BUILD / name


def compile_peer(name, flag):
    return compile_program(f"log-{name}", "g++", "-std=c++17", "-DNDEBUG", flag,
                           f'-DPEER="log_{name}.hpp"')


def compile_peers():
    process.install_packages("log-peers")
    peers = {"spdlog": compile_peer("spdlog", "-DSPDLOG_FMT_EXTERNAL")}
    quill = CACHE / "quill"
    if not quill.exists() and shutil.which("micromamba"):
        process.run("micromamba", "create", "-y", "-p", quill, "-c", "conda-forge", "--no-deps",
                    "quill=7.3.0")
    if quill.exists():
        peers["Quill"] = compile_peer("quill", f"-I{quill}/include")
    return peers


def measure_once(program, mode, messages, threads=1):
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        path = Path(folder) / "log"
        output = process.run(program, mode, path, messages, threads).stdout
        *times, samples = map(float, output.split())
        return *times, path.stat().st_size / (messages * threads + samples) if path.exists() else 0


def measure(cases):
    rounds = [{name: measure_once(*case) for name, case in cases.items()} for _ in range(ROUNDS)]
    return {name: Figures(*map(min, zip(*(one[name] for one in rounds)))) for name in cases}


def run_cases(options):
    build.PLAIN.make({"logger"})
    ours = compile_program("log-cost", "gcc")
    cases = {"Nothing": (ours, "nothing", MANY),
             "Counter read and store": (ours, "counter", MANY),
             "Rubato": (ours, "rubato", MANY),
             "Rubato, two threads": (ours, "rubato", MANY, 2),
             "Rubato, disabled": (ours, "disabled", MANY),
             "fprintf, buffered": (ours, "fprintf", FEW)}
    peers = {} if options.quick else compile_peers()
    cases |= {name: (program, "peer", FEW) for name, program in peers.items()}
    cases |= {mode: (ours, f"{mode}+syscall", FEW) for mode in BESIDE_SYSCALLS}
    process.progress("logging")
    return measure(cases), peers


def tables(found, peers):
    costs = Table("A message with two integers", "Logger", "CPU ns, flushing included",
                  "Median call, ns", "99.9th percentile", "Millions a second", "Bytes")
    timing = found["Nothing"]
    for name, one in found.items():
        if name != "Nothing" and name not in BESIDE_SYSCALLS:
            writes = one.size > 1
            costs.add(name, one.cpu, max(one.median - timing.median, 0.0),
                      max(one.tail - timing.tail, 0.0),
                      1000 / one.elapsed if writes else None, one.size if writes else None)
    yield costs

    off = found["disabled"].cpu
    slowdown = {mode: 100 * (found[mode].cpu / off - 1) for mode in BESIDE_SYSCALLS[1:]}
    calls = Table(f"One message for each system call of {off:.0f} ns", "Logger", "Slowdown, %")
    for mode, name in zip(slowdown, ("Rubato", "fprintf, buffered", "Text, written line by line")):
        calls.add(name, slowdown[mode])
    yield calls

    cost, targets = found["Rubato"].cpu, Targets()
    targets.at_most("CPU ns a message", cost, 2 * found["Counter read and store"].cpu,
                    "twice the counter")
    targets.at_least("Times faster than fprintf", found["fprintf, buffered"].cpu / cost, 10)
    for peer in peers:
        targets.at_most("CPU ns a message", cost, found[peer].cpu, peer)
        targets.at_most("Median call, ns", found["Rubato"].median - timing.median,
                        found[peer].median - timing.median, peer)
    targets.at_most("CPU ns a message on two threads", found["Rubato, two threads"].cpu, 1.1 * cost,
                    "one thread's, within a tenth")
    for mode, name in ("write", "line-by-line"), ("fprintf", "buffered"):
        targets.at_most("Slowdown with a message a system call, %", slowdown["rubato"],
                        slowdown[mode] / 10, f"a tenth of {name} text's")
    yield targets


def run(options):
    return tables(*run_cases(options))
