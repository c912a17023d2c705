# SPDX-License-Identifier: MIT
from host import flat


def seeds(host):
    host.call("make_trace", "made", "150", "2", "4096")
    for options in ((), ("--compress",)):
        host.call("rubato", "repair", "made", "-o", "a.rbt", "--force", *options)
        data = (host.dir / "a.rbt").read_bytes()
        yield data
        yield flat.join([flat.whole(flat.HELLO), *flat.split(data)[1:-2], flat.whole(flat.LINE, 9)])
