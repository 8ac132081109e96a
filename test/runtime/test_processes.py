"""The device's tensors go between processes as copies, and nothing waits for ever."""

import pytest
import torch
from forked import result_of
from harness import DEVICE, cases


@cases(
    "share",
    {
        "tensor": lambda x: x.share_memory_(),
        "storage": lambda x: x.untyped_storage().share_memory_(),
        "module": lambda x: torch.nn.ParameterList([x]).share_memory(),
    },
)
def test_sharing_memory_is_refused_but_not_on_the_cpu(share):
    x = torch.zeros(3)
    on_device = x.to(DEVICE)
    with pytest.raises(RuntimeError, match="cannot share the memory of an ext tensor"):
        share(on_device)
    share(x)
    assert (on_device.is_shared(), x.is_shared()) == (False, True)


def test_a_tensor_is_sent_as_a_copy_of_its_own_elements():
    x = torch.arange(12).view(4, 3).to(DEVICE) * 2
    weight = torch.nn.Parameter(x.T.float())
    receiver, sender = torch.multiprocessing.Pipe(duplex=False)
    sender.send((x[1], weight, x[:0]))
    row, parameter, empty = receiver.recv()
    assert row.is_ext and row.tolist() == [6, 8, 10] and row.untyped_storage().nbytes() == 24
    assert isinstance(parameter, torch.nn.Parameter) and parameter.stride() == weight.stride()
    assert parameter.tolist() == x.T.tolist() and empty.shape == (0, 3)


LOAD = """
    from torch.utils.data import DataLoader, TensorDataset

    x = torch.arange(8).ext() * 2

    def batches(**options):
        options |= {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
        loader = DataLoader(TensorDataset(x), 4, **options)
        try:
            return [(batch.device.type, batch.tolist()) for (batch,) in loader]
        except (RuntimeError, IndexError) as error:
            return str(error)

    result = batches(), batches(collate_fn=lambda rows: [x[rows[0][0] + 99 * x[1:2]]])
"""


def test_a_data_loaders_workers_deliver_batches_or_errors():
    batches, error = result_of(LOAD)
    if torch.ext.target() == "cuda":
        assert "'spawn' method" in batches and "'spawn' method" in error
    else:
        assert batches == [(DEVICE, [0, 2, 4, 6]), (DEVICE, [8, 10, 12, 14])]
        assert "is out of bounds for size 8" in error
