"""The race as an SVG chart: a bar for each workload's lead, on a scale of powers of two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

PANEL_WIDTH, LABEL_WIDTH, SCALE_WIDTH, ROW_HEIGHT, TOP = 450, 176, 160, 17, 58
AHEAD, BEHIND, GRID, FAINT = "#d9622b", "#57606a", "#d8dee4", "#57606a"


@dataclass(frozen=True)
class Bar:
    label: str
    lead: float
    peer: str


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def panel(title: str, bars: Sequence[Bar], powers: range) -> list[str]:
    def x_of(lead: float) -> float:
        power = math.log2(max(lead, 2.0 ** powers[0]))
        return LABEL_WIDTH + SCALE_WIDTH * (power - powers[0]) / (len(powers) - 1)

    parts = [text(16, 12, title, 'font-weight="bold" font-size="13"')]
    for power in powers:
        x, colour = x_of(2.0**power), FAINT if power == 0 else GRID
        parts.append(f'<path d="M{x:.0f} 18v{len(bars) * ROW_HEIGHT + 2}" stroke="{colour}"/>')
        parts.append(text(x, 12, f"{2.0**power:g}", f'text-anchor="middle" fill="{FAINT}"'))
    for row, bar in enumerate(bars):
        y = 22 + row * ROW_HEIGHT
        start, end = sorted((x_of(1), x_of(bar.lead)))
        colour = AHEAD if bar.lead >= 1 else BEHIND
        parts += [
            text(LABEL_WIDTH - 6, y + 9, bar.label, 'text-anchor="end"'),
            f'<path d="M{start:.1f} {y}H{end:.1f}v11H{start:.1f}z" fill="{colour}"/>',
            text(end + 4, y + 9, f"{bar.lead:.2f} {bar.peer}"),
        ]
    return parts


def svg(groups: Mapping[str, Sequence[Bar]], subtitle: str) -> str:
    """Lays the groups out in two columns."""
    leads = [0.5, 2, *(bar.lead for bars in groups.values() for bar in bars if bar.lead > 0)]
    powers = range(math.floor(math.log2(min(leads))), math.ceil(math.log2(max(leads))) + 1)
    title = "How many times faster kiln is than the fastest peer, which is named"
    parts = [
        text(16, 24, title, 'font-weight="bold" font-size="15"'),
        text(16, 42, subtitle, f'fill="{FAINT}"'),
    ]
    bottoms = [TOP, TOP]
    for number, (name, bars) in enumerate(groups.items()):
        column = 2 * number // max(2, len(groups))
        place = f"translate({column * PANEL_WIDTH} {bottoms[column]})"
        parts += [f'<g transform="{place}">', *panel(name, bars, powers), "</g>"]
        bottoms[column] += 36 + len(bars) * ROW_HEIGHT
    width, height = 2 * PANEL_WIDTH, max(bottoms)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#1f2328">'
    )
    background = '<rect width="100%" height="100%" rx="6" fill="white"/>'
    return "\n".join([opening, background, *parts, "</svg>"]) + "\n"
