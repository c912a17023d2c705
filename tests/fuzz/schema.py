# SPDX-License-Identifier: MIT
import json

from host.traces import Traces


def seeds(host):
    yield json.dumps(Traces(host).schema, separators=(",", ":")).encode()
