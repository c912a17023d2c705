# SPDX-License-Identifier: MIT
"""A program on the screen of a tmux server of the test's own, on the host or in a guest."""
import shlex
import time

PATIENCE = 60


class Terminal:
    def __init__(self, machine, command, columns=80, lines=24, socket="tmux.socket"):
        self._machine, self._tmux = machine, f"tmux -u -f /dev/null -S {socket}"
        self._run(f"new-session -d -x {columns} -y {lines} "
                  + shlex.quote(f"LC_ALL=C.UTF-8 {command}; echo status $?; sleep 600")
                  + " </dev/null >/dev/null 2>&1")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._run("kill-server")

    def _run(self, arguments):
        return self._machine.run(f"{self._tmux} {arguments}").stdout

    def press(self, *keys):
        self._run(f"send-keys {shlex.join(keys)}")

    def resize(self, columns, lines):
        self._run(f"resize-window -x {columns} -y {lines}")

    def wait(self, condition):
        """Returns the screen's lines once they pass the test, or have the text."""
        limit = time.monotonic() + PATIENCE
        while True:
            screen = self._run("capture-pane -p")
            lines = screen.splitlines()
            if condition(lines) if callable(condition) else condition in screen:
                return lines
            assert time.monotonic() < limit, f"the screen stays:\n{screen}"
            time.sleep(0.05)
