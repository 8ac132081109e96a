"""A report as one HTML file, which has no script and loads nothing."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import PurePath

from torch_ext.testing.formats import SIGNATURE, by_place, number
from torch_ext.testing.plot import error_plot
from torch_ext.testing.record import Mismatch, Record

_HEAD = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>{SIGNATURE}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_STYLE = """<style>
:root { color-scheme: light dark; --wrong: #d93a32; --right: #26914a; --line: #8885; }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; border-left: 6px solid var(--right); padding-left: .7rem; }
h1.wrong { border-color: var(--wrong); }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
pre { background: #8882; padding: .7rem; margin: .4rem 0; font-size: 13px; white-space: pre-wrap; }
pre, td, summary { overflow-wrap: anywhere; }
details { border-top: 1px solid var(--line); padding: .35rem 0; }
details details { margin-left: 1.2rem; }
summary { cursor: pointer; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-top: 1px solid var(--line); }
svg line { stroke: var(--line); }
svg text { fill: currentColor; font-size: 12px; }
svg circle { fill: #3b82c4; opacity: .75; }
svg circle.wrong { fill: var(--wrong); opacity: 1; }
</style>
"""
_ABOUT_THE_PLOT = (
    "<p>Each operator starts from the device's own inputs. A dot is its largest difference from "
    "CPU over its largest value, and large red dots are mismatches. In a long run, a dot is the "
    "worst of several operators.</p>"
)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>\n"

    body = "".join(line("td", row) for row in rows)
    return body and f"<table>\n{line('th', header)}{body}</table>"


def _block(item: object) -> str:
    return f"<pre>{escape(str(item))}</pre>"


def _entry(group: list[Mismatch], is_open: bool) -> str:
    first, *repeats = group
    facts = [f"at {PurePath(first.location).name}", first.subject]
    if first.max_abs_error is not None:
        facts.append(f"off by {number(first.max_abs_error)} ({number(first.ulp_error)} ULP)")
    facts += [first.verdict] if first.verdict else []
    facts += [f"{len(group):,} times"] if repeats else []
    later = "".join(_block(f"Step {repeat.step:,}: {repeat}") for repeat in repeats)
    return (
        f"<details{' open' if is_open else ''}><summary>Step {first.step:,}: "
        f"<b>{escape(first.op)}</b> {escape(', '.join(facts))}</summary>{_block(first)}"
        f"{later and f'<details><summary>The later ones</summary>{later}</details>'}</details>"
    )


def _entries(mismatches: list[Mismatch], open_first: bool) -> str:
    groups = by_place(mismatches)
    return "\n".join(_entry(group, open_first and group is groups[0]) for group in groups)


def as_html(report: Record) -> str:
    nonfinite, points = report.first_nonfinite, report.trace.points
    unchecked = (
        (op, f"{count:,}", report.why_not_checked[op])
        for op, count in report.not_checked.most_common()
    )
    sections = {
        "Error along the run": _ABOUT_THE_PLOT + error_plot(points) if points else "",
        "Mismatches": _entries(report.mismatches, open_first=True),
        "First NaN or infinity": (
            _block("\n  ".join(map(str, [nonfinite, *nonfinite.inputs]))) if nonfinite else ""
        ),
        "Beyond the tolerance, but no fault": _entries(report.tolerated, open_first=False),
        "Fell back to CPU": _table(["Operator", "Calls"], report.fallbacks.most_common()),
        "Not checked": _table(["Operator", "Calls", "Why"], unchecked),
    }
    title = f'<h1 class="{"right" if report.ok else "wrong"}">{escape(report.summary())}</h1>\n'
    body = "".join(f"<h2>{name}</h2>\n{content}\n" for name, content in sections.items() if content)
    return f"{_HEAD}{_STYLE}{title}{body}</html>\n"
