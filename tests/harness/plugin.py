# SPDX-License-Identifier: MIT
"""Ties the harness to pytest: fixtures, the order of tests, and building what they need."""
import functools
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from . import HarnessError, build, cmocka, debug_kernel, kernel, stale_code
from .board import Board
from .channel import GuestLost
from .daemon import Daemon
from .guest import Guest, shared_folder
from .machine import ALL_KERNELS, HOST, KERNELS, Machine
from .native import Host, Rubato
from .process import progress

STAGES = ("lint", "unit", "host", "fuzz", "guest")
ARM_KERNELS = {"arm64": "6.1", "armhf": "6.12"}  # for tests marked arm
BUILDS = pytest.StashKey[dict]()  # a future for each architecture and kernel
GUEST = pytest.StashKey[Guest]()
EMULATOR_FAULT = pytest.StashKey[str]()  # behind the test's first failure; empty if none was
LAST_CHANCE = pytest.StashKey[bool]()  # whether the next test replaces the guest or wrecks it


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")
    parser.addoption("--kernel", choices=ALL_KERNELS, help="run guest tests on this kernel only")
    parser.addoption("--changed", action="store_true", help="lint only what differs from main")


def pytest_configure(config):
    if not config.option.file_or_dir:
        config.args = [str(build.TESTS / stage) for stage in STAGES]


def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".c" and file_path.parent.name == "unit":
        return cmocka.Program.from_parent(parent, path=file_path)


def machines_for(test):
    """Maps each machine that a test runs on to whether it does so without --all."""
    # A test's own markers replace its file's.
    found = list(test.iter_markers_with_node("machine"))
    choices = [marker.kwargs for node, marker in found if node is found[0][0]] or [{}]
    marked = test.get_closest_marker
    asked, repeats = [], {}
    for choice in choices:
        machine = Machine(**{"kernel": KERNELS[1], **choice, "qemu": tuple(choice.get("qemu", ()))})
        asked.append(machine)
        if "kernel" not in choice:
            repeats[replace(machine, kernel=KERNELS[0])] = False
        if machine.foreign or machine.kernel not in KERNELS:
            continue
        if not marked("host_compiler"):
            repeats[replace(machine, kernel="newest")] = bool(marked("newest"))
        if not marked("stock_kernel"):
            repeats[replace(machine, kernel="debug")] = False
        if marked("realtime"):
            repeats[replace(machine, kernel="rt")] = False
        if marked("arm"):
            for arch in marked("arm").args or ARM_KERNELS:
                repeats[replace(machine, arch=arch, kernel=ARM_KERNELS[arch])] = False
    return repeats | {machine: machine.kernel != "debug" for machine in asked}


def pytest_generate_tests(metafunc):
    if "machine" not in metafunc.fixturenames:
        return
    parameters = []
    for machine, usual in machines_for(metafunc.definition).items():
        chosen = machine.kernel == metafunc.config.option.kernel and not machine.foreign
        marks = [] if usual or chosen else [pytest.mark.slow]
        parameters.append(pytest.param(machine, marks=marks))
    metafunc.parametrize("machine", parameters, ids=str)


def machine_of(item):
    return item.callspec.params.get("machine") if hasattr(item, "callspec") else None


def system_of(item):
    return machine_of(item).arch, machine_of(item).kernel


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        machine, only = machine_of(item), config.option.kernel
        return ((config.option.all or not item.get_closest_marker("slow"))
                and not (machine and only and machine.kernel != only))

    def order(item):
        stage, machine = item.path.parent.name, machine_of(item)
        return [machine] if machine else [], STAGES.index(stage) if stage in STAGES else len(STAGES)

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = sorted(filter(wanted, items), key=order)


@functools.cache
def words_near(path):
    """The words of a test file, and of the files beside it that it imports."""
    names = build.words(path.read_text())
    for other in path.parent.glob("*.py"):
        if other.stem in names and other != path:
            names = names | build.words(other.read_text())
    return names


def names_for(item):
    names = words_near(item.path)
    if "tracer" in item.fixturenames:
        names = names | {"rubato"}
    if "daemon" in item.fixturenames:
        names = names | {"rubatod"}
    return names


def build_for_the_host(items):
    plain, sanitized = set(), set()
    for item in items:
        if isinstance(item, cmocka.Case):
            sanitized.add(item.parent.program)
        elif machine := machine_of(item):
            # A foreign guest's traces are read on the host.
            plain |= {"rubato"} if machine.foreign else names_for(item)
        elif "host" in item.fixturenames:
            sanitized |= words_near(item.path)
    for tree, names in ((build.PLAIN, plain), (build.SANITIZED, sanitized)):
        if names:
            progress(f"building in {tree.path}")
            tree.make(names)


def build_for_guests(arch, series, items):
    if arch != HOST:
        build.tree_for(arch).make(set().union(*map(names_for, items)))
    names = set().union(*(names_for(item) for item in items if not machine_of(item).busybox))
    build.modules(kernel.get(series, arch), names)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    """What later guests need is built while the first ones run."""
    if session.config.option.collectonly or session.testsfailed:
        return
    try:
        build_for_the_host(session.items)
    except HarnessError as error:
        session.config.build_failed = True
        pytest.exit(str(error), returncode=1)
    builder = ThreadPoolExecutor(1)
    session.config.add_cleanup(lambda: builder.shutdown(cancel_futures=True))
    guest_tests = filter(machine_of, session.items)
    session.stash[BUILDS] = {system: builder.submit(build_for_guests, *system, list(items))
                             for system, items in groupby(guest_tests, system_of)}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item, call):
    """Asks at the first failure, so that a later fault of the emulator cannot excuse it."""
    if not call.excinfo or EMULATOR_FAULT in item.stash:
        return
    if call.excinfo.errisinstance(stale_code.StaleAtBoot):
        item.stash[EMULATOR_FAULT] = str(call.excinfo.value).splitlines()[0]
    elif GUEST in item.stash:
        item.stash[EMULATOR_FAULT] = item.stash[GUEST].emulator_fault()


def pytest_runtest_protocol(item, nextitem):
    """Runs a guest test again if the emulator, and not the kernel, has failed."""
    if not machine_of(item):
        return None
    item.stash[LAST_CHANCE] = machine_of(nextitem) != machine_of(item) or any(
        map(nextitem.get_closest_marker, ("wrecks_guest", "kernel_trouble")))
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(stale_code.TRIES):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        fault = item.stash.get(EMULATOR_FAULT, "")
        if not fault:
            break
        progress(f"\n{fault}: repeating {item.nodeid}")
        for key in (EMULATOR_FAULT, GUEST):
            if key in item.stash:
                del item.stash[key]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


class Guests:
    """Keeps one guest alive for as long as tests ask for the same machine."""

    def __init__(self, share):
        self.share, self.current = share, None

    def get(self, machine):
        guest = self.current
        if guest and (guest.machine != machine or guest.spoiled or guest.turn.overdue()):
            self.stop()
        if not self.current:
            self.current = Guest(machine, self.share)
            self.current.remember()
        return self.current

    def stop(self):
        if self.current:
            self.current.stop()
        self.current = None


@pytest.fixture(scope="session")
def guests(request):
    with shared_folder(keep=lambda: request.session.testsfailed) as share:
        guests = Guests(share)
        yield guests
        guests.stop()


@pytest.fixture
def guest(request, guests, machine):
    """A clean guest, whose scripts start in guest.dir: a new folder that the host sees too."""
    built = request.session.stash[BUILDS][system_of(request.node)]
    # Other checkouts can have the turn meanwhile.
    if not built.done():
        guests.stop()
    built.result()
    guest = request.node.stash[GUEST] = guests.get(machine)
    name = re.sub(r"\W+", "-", request.node.name)[:40]
    guest.dir = Path(tempfile.mkdtemp(prefix=name, dir=guest.share))
    guest.dir.chmod(0o755)
    print(f"shared folder: {guest.dir}")
    yield guest
    error = guest.reset()
    trouble = guest.take_trouble()
    print(guest.last_words(), end="")
    # A module that will not unload, or a hang, is a fault. Other leftovers only cost a reboot.
    if isinstance(error, GuestLost) or "rmmod" in str(error):
        trouble += f"\n{error}"
    # A scan takes half a minute, so each guest has one, at its end.
    if machine.kernel == "debug" and (guest.spoiled or request.node.stash[LAST_CHANCE]):
        trouble = trouble or (debug_kernel.leaks(guest) if guest.is_sound else "")
    if guest.spoiled and (fault := guest.emulator_fault()):
        pytest.fail(fault, pytrace=False)
    if trouble and not request.node.get_closest_marker("kernel_trouble"):
        pytest.fail(f"The kernel reported trouble during or after the test:\n{trouble}",
                    pytrace=False)


@pytest.fixture
def tracer(guest):
    """The guest, with rubato.ko loaded."""
    guest.insmod("rubato")
    return guest


@pytest.fixture
def daemon(tracer):
    """rubatod, running. Afterwards its traces are stopped, since they would pin the module."""
    with Daemon(tracer) as daemon:
        yield daemon


@pytest.fixture
def board(tracer, host):
    """An emulated PCI board in that guest. Its receivers are killed afterwards."""
    with Board(tracer, host) as board:
        yield board


@pytest.fixture
def host(request, tmp_path):
    """Runs commands natively: in guest.dir in a guest test, else in tmp_path and sanitized."""
    if "guest" in request.fixturenames:
        return Host(build.PLAIN, request.getfixturevalue("guest").dir)
    return Host(build.SANITIZED, tmp_path)


@pytest.fixture
def rubato(host):
    return Rubato(host)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or config.option.collectonly or config.option.help:
        return

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in reporter.stats.get(outcome, [])}

    failed = tests("failed", "error")
    print(f"{len(tests('passed', 'xpassed') - failed)} passed, "
          f"{len(failed) + hasattr(config, 'build_failed')} failed, "
          f"{len(tests('skipped', 'xfailed'))} skipped")
