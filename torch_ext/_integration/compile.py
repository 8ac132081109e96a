"""Makes `torch.compile` work with its default backend, Inductor, which does not know the device."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree


def _uses_the_device(graph_module: torch.fx.GraphModule) -> bool:
    values = [node.meta.get("example_value") for node in graph_module.graph.nodes]
    return any(
        isinstance(value, torch.Tensor) and value.device.type == "ext"
        for value in _pytree.tree_leaves(values)
    )


def apply() -> None:
    """Graphs that touch the device run operator by operator, which it fuses by itself."""
    inductor = torch._TorchCompileInductorWrapper
    generate_code: Callable[..., Any] = inductor.__call__

    @functools.wraps(generate_code)
    def compile_graph(self: Any, graph_module: Any, inputs: Any, **options: Any) -> Any:
        # A subclass compiles ahead of time, to a file.
        if type(self) is inductor and _uses_the_device(graph_module):
            return torch._dynamo.lookup_backend("aot_eager")(graph_module, inputs)
        return generate_code(self, graph_module, inputs, **options)

    inductor.__call__ = compile_graph  # type: ignore[method-assign, assignment]
