# SPDX-License-Identifier: MIT
"""What the module `numbered` has written, and whether a trace has all of it."""


def finished_numbers(rubato, dump):
    """By CPU. The mark is also in the module's code, and older tallies may be on a stack."""
    found = rubato("search", dump, "--value", hex(0x7a11ed << 40), "--mask", "0xfffffffe00000000",
                   "--aligned")
    tallies = [int(line.split()[1], 16) for line in found.stdout.splitlines()]
    return [max(tally & 0xffffffff for tally in tallies if tally >> 32 & 1 == cpu)
            for cpu in (0, 1)]


def check_numbers(events, finished, panicked=0):
    """They run unbroken to the last one, and each lies between the clock readings around it."""
    for cpu, last in finished.items():
        values = [event for event in events if event["cpu"] == cpu and "value" in event["fields"]]
        numbers = [event["fields"]["value"] for event in values
                   if event["fields"]["name"] == "number"]
        assert len(numbers) > 1000
        assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        # Any other CPU may have been stopped between writing a number and noting it.
        assert last <= numbers[-1] <= last + (cpu != panicked)

        clocks = [event for event in values if event["fields"]["name"] == "clock"]
        for event, following in zip(clocks, clocks[1:]):
            assert event["fields"]["value"] <= event["time"] + event["error_ns"]
            assert event["time"] - event["error_ns"] <= following["fields"]["value"]
        delays = sorted(event["time"] - event["fields"]["value"] for event in clocks[-50:])
        assert abs(delays[25]) < 100_000
