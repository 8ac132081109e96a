"""The programs in examples/ run."""

import os
import re
import runpy
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
from hugging_face import small_gpt2, small_tokenizer
from processes import PACKAGE_PARENT

import torch_ext
from torch_ext.bench.numpy import programs

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")]

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def run_program(*command, **variables):
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": search_path, **variables}
    return subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, timeout=600
    )


def output_of_program(*command, **variables):
    process = run_program(*command, **variables)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def losses_in(output):
    return [float(loss) for loss in re.findall(r"loss (\S+)", output)]


@pytest.fixture
def model_folder(tmp_path):
    for part in (small_tokenizer(), small_gpt2()[0]):
        part.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.network
def test_inference(run_example, model_folder):
    arguments = ["inference.py", "w3 w9", "--model", model_folder, "--tokens", 4]
    text = run_example(*arguments)
    assert re.fullmatch(r"w3 w9( w\d+)+\n", text)
    assert text == run_example(*arguments, "--device", "cpu")


@pytest.mark.network
def test_fine_tuning(run_example, model_folder, tmp_path):
    (text := tmp_path / "text.txt").write_text("w1 w2 w3 w4 w5\n\nw6 w7 w8\n")
    arguments = ["finetune.py", "--model", model_folder, "--text", text, "--steps", 10]
    output = run_example(*arguments, "--save", tmp_path / "adapter")
    first, last = losses_in(output)
    assert last < first and (tmp_path / "adapter/adapter_model.safetensors").exists()
    on_cpu = run_example(*arguments, "--cpu")
    assert [first, last] == pytest.approx(losses_in(on_cpu), abs=2e-3)
    assert output.splitlines()[-1] == on_cpu.splitlines()[-1]


def test_training(run_example):
    output = run_example("train.py")
    assert losses_in(output) == pytest.approx(
        losses_in(run_example("train.py", "--device", "cpu")), abs=1e-3
    )
    assert float(output.split()[-1]) > 0.95


@pytest.mark.slow
def test_data_parallel_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    loopback = ["--master-addr", "127.0.0.1", "--master-port", port]
    variables = {"PYTHONPATH": str(PACKAGE_PARENT), "GLOO_SOCKET_IFNAME": "lo"}
    first, _, last = losses_in(
        output_of_program(*torchrun, *loopback, EXAMPLES / "ddp.py", **variables)
    )
    assert last < first / 10


@pytest.mark.slow
def test_the_cpp_program_needs_no_python(run_example, tmp_path):
    build = ROOT / "build" / f"example-torch-{torch.__version__}"  # kept, as it takes a while
    package = f"-DCMAKE_PREFIX_PATH={torch_ext.cmake_prefix_path}"
    output_of_program("cmake", "-S", EXAMPLES / "cpp", "-B", build, package)
    output_of_program("cmake", "--build", build)
    program = build / "run_model"
    libraries = re.findall(r"^\s*(\S+)", output_of_program("ldd", program), re.MULTILINE)
    assert "libtorch_ext.so" in libraries
    assert not [name for name in libraries if "python" in name]

    file = tmp_path / "model.pt"
    run_example("train.py", "--epochs", 1, "--save", file)
    heading, *values = output_of_program(program, file, 2, 1, 16, 16).splitlines()
    expected = torch.jit.load(file, "cpu")(torch.linspace(-1, 1, 512).view(2, 1, 16, 16))
    assert heading == "ext:0 [2, 4]"
    assert list(map(float, values)) == pytest.approx(expected.flatten().tolist(), abs=1e-4)

    refused = run_program(program, file, "2x")
    assert (refused.returncode, "whole number" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    "name, arguments",
    {"nbody": (256, 5), "monte_carlo": (100_000, 8), "spectrogram": (8,)}.items(),
)
def test_a_numpy_script_needs_only_another_import(name, arguments):
    ours, theirs = (
        programs.load(name, library, EXAMPLES / "numpy_scripts")(*arguments)
        for library in ("torch_ext.numpy", "numpy")
    )
    assert ours == pytest.approx(theirs, rel=1e-4 if name == "nbody" else 0.02)
