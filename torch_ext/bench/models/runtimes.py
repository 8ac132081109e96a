"""The other ways to run a model's inference. Each is optional, and keeps float32."""

import importlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from torch_ext.bench.models.work import Inference, Step


def load(runtime: str) -> str:
    """Imports what the runtime needs, and returns its version."""
    # Both would otherwise report their use to their makers, from threads beside those timed.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    # The exporters' remarks would land between the table's rows, and every result is checked.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    version: str = importlib.import_module(runtime).__version__
    if runtime == "onnxruntime":
        importlib.import_module("onnxscript")  # PyTorch's exporter needs it.
    return version


def frozen_compile(work: Inference) -> Step:
    # Dynamo reads this setting too, so an option of the one call would not do.
    importlib.import_module("torch._inductor.config").freezing = True  # type: ignore[attr-defined]
    # All cases share the code of `Applied`, which may only be compiled a few times.
    torch.compiler.reset()
    compiled: Any = torch.compile(work.module, dynamic=False)
    return Inference(compiled, work.inputs)


def onnxruntime(work: Inference) -> Step:
    library = importlib.import_module("onnxruntime")
    options = library.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        file = Path(folder, "model.onnx")
        torch.onnx.export(work.module, work.inputs, file, dynamo=True, verbose=False)
        session = library.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    names = (each.name for each in session.get_inputs())
    inputs = {name: x.numpy() for name, x in zip(names, work.inputs, strict=True)}
    return lambda: torch.from_numpy(session.run(None, inputs)[0])


def openvino(work: Inference) -> Step:
    library = importlib.import_module("openvino")
    with torch.no_grad():
        shapes = [list(x.shape) for x in work.inputs]
        model = library.convert_model(work.module, example_input=work.inputs, input=shapes)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        # Left alone, it takes one thread for each core, and bfloat16 where there is AMX.
        "ENABLE_HYPER_THREADING": True,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = library.Core().compile_model(model, "CPU", settings).create_infer_request()
    inputs = [x.numpy() for x in work.inputs]
    return lambda: torch.from_numpy(request.infer(inputs, share_inputs=True, share_outputs=True)[0])


EXPORTERS: dict[str, Callable[[Inference], Step]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
}
