# SPDX-License-Identifier: MIT
"""Stories of sockets. The client has CPU 0 and the server CPU 1, and the clock moves by itself."""
import ipaddress
import socket
import struct
from contextlib import contextmanager

from host.held import verdicts
from host.scene import event
from host.story import BUSY, IDLE, PLAYER, Story

CLIENT, SERVER = 0, 1
TIDS = [PLAYER, BUSY]
NET_RX = 3
ESTABLISHED, SYN_SENT, SYN_RECV, FIN_WAIT, CLOSE, LISTEN = 1, 2, 3, 5, 7, 10
TCP, UDP, UNIX = ((socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM),
                  (socket.AF_UNIX, socket.SOCK_STREAM))

CALLS = ("socket socketpair bind connect listen accept close dup3 write sendto recvfrom poll "
         "epoll_wait nanosleep kill").split()
TYPES = {"Q": "u64", "q": "s64", "H": "u16", "i": "s32", "B": "u8", "4s": "u8[4]", "16s": "u8[16]",
         "28s": "u8[28]"}
FLOW = "sport:H dport:H saddr_v6:16s daddr_v6:16s skaddr:Q"
ENDS = "sport:H dport:H saddr:28s daddr:28s"
EVENTS = {
    **{f"syscalls:sys_enter_{name}": "arg0:q arg1:q" for name in CALLS},
    **{f"syscalls:sys_exit_{name}": "ret:q" for name in CALLS},
    "raw_syscalls:sys_enter": "id:q",
    "irq:softirq_raise": "vec:B",
    "sock:inet_sock_set_state": f"{FLOW} oldstate:i newstate:i protocol:H",
    "tcp:tcp_retransmit_skb": FLOW,
    "tcp:tcp_receive_reset": FLOW,
    "tcp:tcp_probe": f"{ENDS} snd_wnd:i",
    "udp:udp_fail_queue_rcv_skb": ENDS,
    "fib:fib_table_lookup": "sport:H dport:H dst:4s proto:B",
}
FIELDS = {name: [field.split(":") for field in fields.split()] for name, fields in EVENTS.items()}
IDS = {name: number for number, name in enumerate(EVENTS, 300)}


def split(address):
    host, port = address.rsplit(":", 1)
    return ipaddress.ip_address(host.strip("[]")), int(port)


def mapped(host):
    return host.packed if host.version == 6 else bytes(10) + b"\xff\xff" + host.packed


def sockaddr(host):
    if host.version == 4:
        return struct.pack("<H2x4s", socket.AF_INET, host.packed)
    return struct.pack("<H6x16s", socket.AF_INET6, host.packed)


def ends(local, remote, pack):
    (local_host, sport), (remote_host, dport) = split(local), split(remote)
    return sport, dport, pack(local_host), pack(remote_host)


class Talk(Story):
    def __init__(self, host, *listing):
        """`listing` has the lines of the recorder's, with | for a tab."""
        super().__init__(host, *TIDS)
        self.host, self.listing, self.now = host, listing, 1
        self.comms.update({PLAYER: b"client", BUSY: b"server"})
        self.traces.schema["classes"] = [*self.traces.schema["classes"], *(
            {"id": IDS[name], "name": name,
             "fields": [[field, TYPES[code]] for field, code in fields]}
            for name, fields in FIELDS.items())]

    def tick(self, ms=0.01):
        self.now += ms
        return self.now

    def tell(self, cpu, ending, *values):
        name, = (name for name in EVENTS if name.endswith(ending))
        layout = "".join(code for _, code in FIELDS[name])
        self.put(cpu, event(self.at(self.tick()), IDS[name], layout, *values))

    # Calls

    @contextmanager
    def inside(self, cpu, name, first=0, second=0, result=0):
        self.tell(cpu, f"enter_{name}", first, second)
        yield
        self.tell(cpu, f"exit_{name}", result)

    def call(self, *arguments, **options):
        with self.inside(*arguments, **options):
            pass

    @contextmanager
    def asleep(self, cpu, name, first=3, second=1, result=1, ms=20):
        """The body is to wake it."""
        with self.inside(cpu, name, first, second, result):
            self.switch(self.tick(), cpu, IDLE)
            self.tick(ms)
            yield
            self.switch(self.tick(), cpu, TIDS[cpu])

    def sleep_for_good(self, cpu, name, first=3, second=1):
        self.tell(cpu, f"enter_{name}", first, second)
        self.switch(self.tick(), cpu, IDLE)

    def send(self, cpu, fd=3, size=10):
        self.call(cpu, "sendto", fd, result=size)

    def receive(self, cpu, fd=3, size=10):
        self.call(cpu, "recvfrom", fd, result=size)

    # Wakeups

    def rouse(self, cpu, sleeper):
        self.wake(self.tick(), cpu, TIDS[sleeper], sleeper)

    def time_out(self, cpu):
        self.add(self.tick(), cpu, "irq_handler_entry", 0, text=b"timer")
        self.rouse(cpu, cpu)
        self.add(self.tick(), cpu, "irq_handler_exit", 0)

    @contextmanager
    def packet(self, cpu, sent=False):
        """It comes from a card, unless the CPU's task has sent it."""
        if sent:
            self.tell(cpu, "softirq_raise", NET_RX)
        self.add(self.tick(), cpu, "softirq_entry", NET_RX)
        yield
        self.add(self.tick(), cpu, "softirq_exit", NET_RX)

    def arrive(self, cpu, local, remote):
        """From outside, for the task that sleeps on that CPU."""
        with self.packet(cpu):
            self.segment(cpu, local, remote)
            self.rouse(cpu, cpu)

    def deliver(self, cpu, fd, local=None, remote=None, name="sendto", window=1000):
        """The CPU's task wakes the other one, through TCP if that one's ends are given."""
        with self.inside(cpu, name, fd, result=10):
            if not local:
                return self.rouse(cpu, 1 - cpu)
            with self.packet(cpu, sent=True):
                self.segment(cpu, local, remote, window)
                self.rouse(cpu, 1 - cpu)

    # TCP and UDP

    def segment(self, cpu, local, remote, window=1000):
        self.tell(cpu, "tcp_probe", *ends(local, remote, sockaddr), window)

    def flow(self, cpu, name, local, remote, *values):
        self.tell(cpu, name, *ends(local, remote, mapped), split(remote)[1], *values)

    def state(self, cpu, local, remote, old, new):
        self.flow(cpu, "set_state", local, remote, old, new, socket.IPPROTO_TCP)

    def route(self, cpu, port, remote):
        host, dport = split(remote)
        self.tell(cpu, "table_lookup", port, dport, host.packed, socket.IPPROTO_UDP)

    def drop(self, cpu, source, destination):
        self.tell(cpu, "rcv_skb", *ends(source, destination, sockaddr))

    def listen(self, address, backlog=16, fd=3):
        self.call(SERVER, "socket", *TCP, result=fd)
        with self.inside(SERVER, "listen", fd, backlog):
            self.state(SERVER, address, "0.0.0.0:0", CLOSE, LISTEN)

    def syn(self, cpu, local, remote):
        """The kernel has yet to choose a port."""
        self.state(cpu, local.rsplit(":", 1)[0] + ":0", remote, CLOSE, SYN_SENT)

    def connect(self, local, remote, fd=3, cpu=CLIENT):
        self.call(cpu, "socket", *TCP, result=fd)
        with self.inside(cpu, "connect", fd):
            self.syn(cpu, local, remote)
            self.state(cpu, local, remote, SYN_SENT, ESTABLISHED)
            if split(remote)[0].is_loopback:
                self.state(cpu, remote, local, SYN_RECV, ESTABLISHED)

    def connect_unix(self):
        """The client has 3, and the server 4."""
        self.call(SERVER, "socket", *UNIX, result=3)
        self.call(CLIENT, "socket", *UNIX, result=3)
        self.call(CLIENT, "connect", 3)
        self.call(SERVER, "accept", 3, result=4)

    # Results

    def store(self, **options):
        trace = self.write(self.now + 50, **options)
        lines = [f"rubato-system 1 {self.at(0.5)} {self.at(0.6)}", *self.listing, ""]
        (self.host.dir / trace / "rubato/system-start").write_text(
            "\n".join(lines).replace("|", "\t"))
        return trace

    def replies(self, *keys, **options):
        """These fields of each wait that was for a reply or has a reason."""
        return [tuple(getattr(each, key) for key in keys)
                for each in verdicts(self.host.call("tell-reasons", self.store(**options)))
                if each.intent == "reply" or each.reason]
