"""Speed-ups over eager PyTorch, as bars in an SVG picture."""

from xml.etree import ElementTree

from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import EXT, Peer

_WIDTH, _LEFT, _TOP, _BAR, _GAP = 720, 150, 78, 13, 10
_SERIES = {
    EXT.name: ("torch_ext, eager", "#0b6fc2"),
    "compile": ("torch.compile, warm", "#b4bac1"),
    "onnxruntime": ("ONNX Runtime", "#e0a458"),
    "openvino": ("OpenVINO", "#8d7bb5"),
}


def draw(rows: list[Row], eager: Peer, subtitle: str) -> str:
    speed_ups = {
        row.case.name: {
            peer: row.seconds[eager.name] / row.seconds[peer]
            for peer in _SERIES
            if peer in row.seconds
        }
        for row in rows
        if eager.name in row.seconds
    }
    if not speed_ups:
        raise ValueError(f"A chart needs models or workloads, measured beside {eager.name}.")
    peers = [peer for peer in _SERIES if any(peer in bars for bars in speed_ups.values())]
    scale = (_WIDTH - _LEFT - 60) / max(
        max(bars.values(), default=1) for bars in speed_ups.values()
    )
    height = _TOP + sum(_BAR * len(bars) + _GAP for bars in speed_ups.values()) + 4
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
    write(12, 40, subtitle)
    for position, peer in enumerate(peers):
        label, colour = _SERIES[peer]
        box(12 + 170 * position, 53, 12, 12, colour)
        write(30 + 170 * position, 63, label)
    top = _TOP
    for name, bars in speed_ups.items():
        write(
            _LEFT - 10, top + _BAR * len(bars) // 2 + 4, name.replace("_", " "), "text-anchor: end"
        )
        for peer, speed_up in bars.items():
            box(_LEFT, top, scale * speed_up, _BAR - 1, _SERIES[peer][1])
            write(_LEFT + scale * speed_up + 5, top + 10, f"{speed_up:.2f}")
            top += _BAR
        top += _GAP
    ElementTree.indent(picture)
    return ElementTree.tostring(picture, encoding="unicode") + "\n"
