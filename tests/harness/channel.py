# SPDX-License-Identifier: MIT
"""The host's end of the conversation with agent.c, and the jobs that it starts."""
import signal
import struct
import threading
import time

from . import HarnessError
from .process import Result, decode

READY, RUN, SIGNAL, STARTED, STDOUT, STDERR, EXITED = range(7)
HEADER = struct.Struct("<IIiI")
LOOK_SECONDS = 20  # of a wait, after which it asks whether the guest hangs


class GuestLost(HarnessError):
    """The guest died, or a command outlasted its time."""


class Job:
    """A script that is running in the guest, in a process group of its own."""

    def __init__(self, channel, number, command, echo):
        self._channel, self._number, self._echo = channel, number, echo
        self._output = {STDOUT: bytearray(), STDERR: bytearray()}
        self._pid = None
        self.command = command
        self.status = None

    @property
    def stdout(self):
        return decode(self._output[STDOUT])

    @property
    def stderr(self):
        return decode(self._output[STDERR])

    @property
    def pid(self):
        """The shell's pid. A script that ends with `exec PROGRAM` passes it on."""
        self._await(lambda: self._pid, 60, "a pid")
        return self._pid

    def signal(self, number=signal.SIGTERM):
        """Signals the whole group, as a terminal does."""
        self._channel.send(SIGNAL, self._number, number)

    def expect(self, text, timeout=60):
        """Waits until the job has written text to either output."""
        __tracebackhide__ = True

        def seen():
            return any(text.encode() in output for output in self._output.values())

        self._await(lambda: seen() or self.status is not None, timeout, repr(text))
        if not seen():
            raise HarnessError(f"status {self.status} before {text!r} from: {self._describe()}")

    def wait(self, timeout=60, check=True):
        __tracebackhide__ = True
        self._await(lambda: self.status is not None, timeout, "the end")
        result = Result(self.command, self.status, self.stdout, self.stderr)
        return result.check() if check else result

    def _await(self, condition, timeout, what):
        __tracebackhide__ = True
        if not self._channel.wait_for(condition, timeout):
            cause = "the guest died" if self._channel.closed else f"{timeout} s passed"
            raise GuestLost(f"{cause} before {what} of: {self._describe()}")

    def _describe(self):
        return f"{self.command.strip()}\n{self.stdout[-4000:]}{self.stderr[-4000:]}"

    def _receive(self, kind, value, data):
        if kind == STARTED:
            self._pid = value
        elif kind == EXITED:
            self.status = value
        elif self._echo:
            self._echo(kind, data)
        else:
            self._output[kind] += data


class Channel:
    def __init__(self, connection, hangs, patience):
        self._connection, self._hangs, self._patience = connection, hangs, patience
        self._changed = threading.Condition()
        self._jobs = []
        self.ready = self.closed = False
        threading.Thread(target=self._read, daemon=True).start()

    def start(self, script, command, echo=None):
        """Runs script, which messages call command. echo(kind, bytes) takes over its output."""
        job = Job(self, len(self._jobs), command, echo)
        self._jobs.append(job)
        self.send(RUN, job._number, 0, script.encode(errors="surrogateescape"))
        return job

    def send(self, kind, job, value, data=b""):
        try:
            self._connection.sendall(HEADER.pack(kind, job, value, len(data)) + data)
        except ConnectionError:
            pass  # whoever waits for the answer learns that the guest died

    def wait_for(self, condition, timeout):
        end = time.monotonic() + timeout * self._patience
        while True:
            with self._changed:
                left = end - time.monotonic()
                if self._changed.wait_for(lambda: condition() or self.closed,
                                          min(left, LOOK_SECONDS)) or left <= LOOK_SECONDS:
                    return condition()
            if self._hangs():
                self.closed = True

    def _read(self):
        try:
            with self._connection.makefile("rb") as stream:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    kind, job, value, size = HEADER.unpack(header)
                    data = stream.read(size)
                    with self._changed:
                        if kind == READY:
                            self.ready = True
                        else:
                            self._jobs[job]._receive(kind, value, data)
                        self._changed.notify_all()
        except ConnectionError:
            pass
        finally:
            with self._changed:
                self.closed = True
                self._changed.notify_all()
