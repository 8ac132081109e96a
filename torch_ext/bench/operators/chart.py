"""The workloads' speed-up over eager PyTorch, as bars in an SVG picture."""

from xml.etree import ElementTree

from torch_ext.bench.harness.peers import CPU_TUNED, CUDA, EXT
from torch_ext.bench.harness.text import format_size
from torch_ext.bench.operators.cases import Kind
from torch_ext.bench.operators.report import Report

_WIDTH, _LEFT, _TOP, _BAR, _ROW = 720, 150, 78, 13, 36
_SERIES = {
    EXT.name: ("torch_ext, plain eager code", "#0b6fc2"),
    "compile": ("torch.compile, warm", "#b4bac1"),
}


def draw(report: Report) -> str:
    eager = CPU_TUNED if report.target == "host" else CUDA
    rows = [
        row for row in report.rows if row.case.kind == Kind.WORKLOAD and eager.name in row.seconds
    ]
    if not rows:
        raise ValueError(f"A chart needs the workloads, measured beside the peer {eager.name}.")
    size = max(row.size for row in rows)
    speed_ups = {
        row.case.name: {
            peer: row.seconds[eager.name] / row.seconds[peer]
            for peer in _SERIES
            if peer in row.seconds
        }
        for row in rows
        if row.size == size
    }
    scale = (_WIDTH - _LEFT - 60) / max(
        max(bars.values(), default=1) for bars in speed_ups.values()
    )
    height = _TOP + _ROW * len(speed_ups) + 4
    picture = ElementTree.Element(
        "svg",
        {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "12"},
        width=str(_WIDTH),
        height=str(height),
    )

    def box(x: float, y: int, width: float, height: int, colour: str) -> None:
        sizes = {"x": x, "y": y, "width": width, "height": height}
        ElementTree.SubElement(
            picture, "rect", {k: f"{v:.0f}" for k, v in sizes.items()}, fill=colour
        )

    def write(x: float, y: int, text: str, style: str = "") -> None:
        ElementTree.SubElement(picture, "text", x=f"{x:.0f}", y=str(y), style=style).text = text

    box(0, 0, _WIDTH, height, "white")
    write(12, 22, f"Times as fast as {eager.description}", "font-size: 15px; font-weight: bold")
    write(
        12,
        40,
        f"{format_size(size)} float32 elements; {report.device_name}; {report.threads} threads",
    )
    for position, (label, colour) in enumerate(_SERIES.values()):
        box(_LEFT + 220 * position, 53, 12, 12, colour)
        write(_LEFT + 220 * position + 18, 63, label)
    for row, (name, bars) in enumerate(speed_ups.items()):
        top = _TOP + _ROW * row
        write(_LEFT - 10, top + _BAR + 4, name.replace("_", " "), "text-anchor: end")
        for position, (peer, speed_up) in enumerate(bars.items()):
            box(_LEFT, top + _BAR * position, scale * speed_up, _BAR - 1, _SERIES[peer][1])
            write(_LEFT + scale * speed_up + 5, top + _BAR * position + 10, f"{speed_up:.1f}")
    ElementTree.indent(picture)
    return ElementTree.tostring(picture, encoding="unicode") + "\n"
