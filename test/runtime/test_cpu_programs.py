"""What the import does to a program that does not use the device, or not yet."""

import pytest
import torch
from processes import output_of, run_python

pytestmark = pytest.mark.target_independent

BACKWARD = """
def backward(device):
    x = torch.ones(2, device=device, requires_grad=True)
    (x * x).sum().backward()
    return x.grad.tolist()
"""

CPU_PROGRAM = """
import io, os, torch.distributed as dist
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Dropout())
with torch.profiler.profile(), torch.autograd.profiler.profile(enabled=False):
    model(torch.randn(2, 3)).sum().backward()
torch.jit.save(torch.jit.script(model), io.BytesIO())
print(model[0].weight.grad, torch.get_default_device(), flush=True)
if os.fork() == 0:
    print("child", backward("cpu"), flush=True)
    os._exit(0)
os.wait()
dist.init_process_group(store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(model[0].weight.grad)
dist.barrier()
dist.destroy_process_group()
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="autograd starts threads for torch.cuda")
def test_a_cpu_program_runs_as_before_and_starts_nothing():
    variables = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1}
    expected = output_of(BACKWARD + CPU_PROGRAM, imports="import torch\n", **variables)
    assert expected.endswith("child [2.0, 2.0]")
    afterwards = 'print(torch.ext.is_initialized(), backward("ext"))'
    output = output_of(BACKWARD + CPU_PROGRAM + afterwards, **variables)
    assert output == f"{expected}\nFalse [2.0, 2.0]"


@pytest.mark.slow
def test_the_device_can_be_imported_after_a_backward_pass():
    code = BACKWARD + 'backward("cpu")\nimport torch_ext\nprint(backward("ext"))'
    assert output_of(code, imports="import torch\n") == "[2.0, 2.0]"


@pytest.mark.slow
def test_starting_torch_cuda_warns_of_its_backward():
    # Without a GPU, this is all of torch.cuda's start that there is to run.
    code = """
        import sys
        print("imported", file=sys.stderr)
        for call, _ in torch.cuda._queued_calls:
            if call.__module__.startswith("torch_ext"):
                call()
    """
    before, _, after = run_python(code).stderr.partition("imported")
    assert before == ""
    assert "backward passes fail on torch.cuda tensors" in after
