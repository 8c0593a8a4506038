"""A race's times: as printed and saved, and as a Markdown table.

The saved form is the printed one. Lines that start with # give the conditions; then come a heading
and a row for each workload, in microseconds, with - for a contender that did not take part:

    workload    numpy  numexpr  kiln  limit
    exp         310.2        -  71.0   14.8

Columns after `limit` are ignored.
"""

import statistics
from dataclasses import dataclass
from pathlib import Path

import chart
from groups import GROUPS

TITLES = {
    "numpy": "NumPy",
    "torch": "PyTorch",
    "inductor": "torch.compile",
    "xla": "XLA",
    "onednn": "oneDNN",
    "eigen": "Eigen",
    "opencv": "OpenCV",
    "scipy": "SciPy",
    "bottleneck": "Bottleneck",
    "faiss": "Faiss",
    "simsimd": "SimSIMD",
}


@dataclass(frozen=True)
class Row:
    workload: str
    times: dict[str, float]
    limit: float

    @property
    def best_peer(self) -> str | None:
        return min(self.times.keys() - {"kiln"}, key=lambda n: (self.times[n], n), default=None)

    @property
    def lead(self) -> float | None:
        """0 if kiln failed, and None if no peer took part."""
        if self.best_peer is None:
            return None
        return self.times[self.best_peer] / self.times.get("kiln", float("inf"))

    def cells(self, contenders: list[str]) -> list[str]:
        times = [f"{self.times[n]:.1f}" if n in self.times else "-" for n in contenders]
        return [*times, f"{self.limit:.1f}", "-" if self.lead is None else f"{self.lead:.2f}"]


def mean_lead(rows: list[Row]) -> float:
    leads = [row.lead for row in rows if row.lead is not None]
    return statistics.geometric_mean(leads) if leads and all(leads) else 0.0


@dataclass(frozen=True)
class Results:
    conditions: list[str]
    contenders: list[str]
    rows: list[Row]

    @staticmethod
    def read(path: Path) -> "Results":
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
        conditions = [line.lstrip("# ") for line in lines if line.startswith("#")]
        table = [line.split() for line in lines if line and not line.startswith("#")]
        if not table or table[0][0] != "workload" or not {"kiln", "limit"} <= {*table[0]}:
            raise ValueError("its heading must be: workload PEER... kiln limit")
        names = table[0][1 : table[0].index("limit")]
        known = {workload.name for group in GROUPS.values() for workload in group}
        rows = []
        for workload, *cells in table[1:]:
            if workload not in known:
                raise ValueError(f"there is no workload named {workload}")
            if len(cells) != len(table[0]) - 1:
                raise ValueError(f"the row for {workload} does not match the heading")
            times = {name: float(t) for name, t in zip(names, cells, strict=False) if t != "-"}
            if not all(time > 0 for time in times.values()):
                raise ValueError(f"the row for {workload} has a time that is not positive")
            rows.append(Row(workload, times, float(cells[len(names)])))
        return Results(conditions, names, rows)

    def heading(self) -> str:
        return columns("workload", [*self.contenders, "limit", "lead"])

    def line(self, row: Row) -> str:
        return columns(row.workload, row.cells(self.contenders))

    def groups(self) -> dict[str, list[Row]]:
        rows = {row.workload: row for row in self.rows}
        grouped = {g: [rows[w.name] for w in GROUPS[g] if w.name in rows] for g in GROUPS}
        return {group: members for group, members in grouped.items() if members}

    def save(self, path: Path) -> None:
        lines = [*(f"# {c}" for c in self.conditions), self.heading(), *map(self.line, self.rows)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def markdown(self) -> str:
        titles = ["Workload", "Fastest peer", "Its time", "kiln", "Limit", "Lead"]
        table = [titles, ["---", "---", *["--:"] * (len(titles) - 2)]]
        for group, rows in self.groups().items():
            table.append([f"**{group}**", *[""] * (len(titles) - 2), f"**{mean_lead(rows):.2f}**"])
            for row in rows:
                peer = row.best_peer or "-"
                table.append([row.workload, TITLES.get(peer, peer), *row.cells([peer, "kiln"])])
        note = "Times are in microseconds. A group's lead is the geometric mean of its workloads'."
        text = "\n".join(f"| {' | '.join(cells)} |" for cells in table)
        return "\n\n".join([*self.conditions, note, text]) + "\n"

    def draw(self, beside: Path) -> None:
        bars = {
            f"{group}: {mean_lead(rows):.2f}\N{MULTIPLICATION SIGN}": [
                chart.Bar(row.workload, row.lead, TITLES.get(row.best_peer, row.best_peer))
                for row in rows
                if row.lead is not None and row.best_peer is not None
            ]
            for group, rows in self.groups().items()
        }
        table, picture = beside.with_suffix(".md"), beside.with_suffix(".svg")
        table.write_text(self.markdown(), encoding="utf-8")
        picture.write_text(chart.svg(bars, "".join(self.conditions[:1])), encoding="utf-8")
        lost = [row.workload for row in self.rows if row.lead is not None and row.lead < 1]
        print(f"Mean lead {mean_lead(self.rows):.2f}. Behind on: {', '.join(lost) or 'none'}.")
        print(f"Wrote {table} and {picture}.")


def columns(first: str, cells: list[str]) -> str:
    return f"{first:22}" + "".join(f" {cell:>10}" for cell in cells)
