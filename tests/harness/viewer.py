# SPDX-License-Identifier: MIT
"""`rubato view`, run natively, and asked as its page would."""
import http.client
import json
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from . import HarnessError

TIMEOUT = 300


class Viewer:
    def __init__(self, host, *arguments):
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "rubato", "view", *map(str, arguments)],
            cwd=host.dir, env=host.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.address = self.process.stdout.readline().strip()
        if not self.address:
            raise HarnessError(f"rubato view has failed: {self.process.communicate()[1]}")
        self.url = urlsplit(self.address)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        errors = self.process.communicate()[1]
        if self.process.returncode:
            raise HarnessError(f"rubato view has ended with {self.process.returncode}: {errors}")

    def request(self, path, method="GET", **headers):
        """The status and the body."""
        connection = http.client.HTTPConnection(self.url.netloc, timeout=TIMEOUT)
        try:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def ask(self, question, parameters):
        status, body = self.request(f"{self.url.path}{question}?{urlencode(parameters)}")
        if status != 200:
            raise HarnessError(f"{question} {parameters}: {status} {body}")
        return json.loads(body)

    def outline(self):
        """Once the trace has been read."""
        deadline, stamp = time.monotonic() + TIMEOUT, 0
        while (news := self.ask("outline", {"stamp": stamp}))["work"]:
            if time.monotonic() > deadline:
                raise HarnessError(f"rubato view does not finish: {news}")
            stamp = news["stamp"]
            time.sleep(0.05)
        return self.ask("outline", {"stamp": 0})

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024
