# SPDX-License-Identifier: MIT
"""Expressions of each form. Their length chooses the event, so each comes in two."""
FORMS = ["fd == -1 || (x & 0x81) <= -3", "args[4] != -1 && !(ids[2] > 7)", "daddr == 10.0.0.0/8",
         "daddr != fe80::/10", "saddr == [::1]:80 or saddr == *:7", "saddr == netlink:1",
         "address == /run/a*", "prev_state & (S|D) && next_comm ~ 'a[b]*'"]


def seeds(_host):
    for form in FORMS:
        yield form.encode()
        yield form.encode() + b" "
