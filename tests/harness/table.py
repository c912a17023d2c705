# SPDX-License-Identifier: MIT
"""What benchmarks print: tables in Markdown, ready for the docs."""


def _cell(value):
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


class Table:
    def __init__(self, title, *columns):
        self.title, self._rows = title, [columns]

    def add(self, *cells):
        self._rows.append([_cell(value) for value in cells])

    def __str__(self):
        widths = [max(4, *map(len, column)) for column in zip(*self._rows)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = [" | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
                 for row in (self._rows[0], rule, *self._rows[1:])]
        return f"{self.title}\n\n" + "".join(f"| {line} |\n" for line in lines)


class Targets(Table):
    def __init__(self, title="Targets"):
        super().__init__(title, "Measure", "Rubato", "Target", "")
        self.verdicts = []

    def at_most(self, measure, value, limit, basis=""):
        self._judge(measure, value, f"at most {_cell(limit)}", basis, value <= limit)

    def at_least(self, measure, value, limit, basis=""):
        self._judge(measure, value, f"at least {_cell(limit)}", basis, value >= limit)

    def _judge(self, measure, value, target, basis, met):
        self.verdicts.append(met)
        self.add(measure, value, f"{target} ({basis})" if basis else target,
                 "met" if met else "MISSED")
