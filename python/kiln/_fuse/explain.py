"""A function's source, with what became of each line."""

from collections.abc import Iterator

from .program import Call, Program
from .run.site import Site


def explain(program: Program) -> str:
    """The listing of a function, and then of those that it has called."""
    programs = [program]
    for each in programs:
        for gate in each.gates.members:
            if isinstance(gate, Call):
                programs += [c for c in gate.callees if c.code and c not in programs]
    return "\n\n".join("\n".join(_listing(each)) for each in programs)


def _listing(program: Program) -> Iterator[str]:
    if program.refusal or program.source is None:
        yield f"{program.name} is not fused: {program.refusal}"
        return
    remarks = _remarks(program)
    yield f"{program.name}, in {program.source.filename}"
    for number, text in program.source.numbered_lines():
        yield f"{number:5} | {text}".rstrip()
        indent = text[: len(text) - len(text.lstrip())]
        for remark in remarks.get(number, ()):
            yield f"      : {indent}^ {remark}"


def _remarks(program: Program) -> dict[int, dict[str, None]]:
    remarks: dict[int, dict[str, None]] = {}
    sites = [gate for gate in program.gates.members if isinstance(gate, Site)]
    for site in sites:
        # A statement's own site is reached only when that of its whole run declines.
        if site.launches or site.reasons or not site.code.is_part:
            for line in site.code.lines:
                remarks.setdefault(line, {})[_outcome(site)] = None
    for line, note in program.notes.items():
        remarks.setdefault(line, {})[note] = None
    return remarks


def _outcome(site: Site) -> str:
    first, last = min(site.code.lines), max(site.code.lines)
    scope = "" if first == last else f" as lines {first}-{last}"
    reasons = "; ".join(site.reasons)
    if not site.launches:
        return f"not fused{scope}: {reasons or 'it has not run yet'}"
    calls = "1 call" if site.launches == 1 else f"{site.launches} calls"
    return f"fused{scope} in {calls}" + (f", but not when {reasons}" if reasons else "")
