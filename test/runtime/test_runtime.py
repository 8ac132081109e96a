"""Devices, streams, events, generators, and tensors that leave the process."""

import copy
import pickle
import re
import threading

import pytest
import torch
from counting import peak_of
from forked import output_of
from harness import DEVICE, assert_same_values, cases, saved_and_loaded
from processes import TWO_DEVICES

pytestmark = pytest.mark.threads


def pending():
    return torch.arange(6.0, device=DEVICE).view(2, 3) * 2


PENDING = torch.arange(6.0).view(2, 3) * 2


def test_the_device_has_its_names():
    x = torch.ones(2).ext()
    assert x.is_ext
    assert x.device == torch.device("ext:0")
    assert torch.ext.is_available()
    assert torch.ext.target() in ("host", "cuda")
    assert torch.accelerator.current_accelerator().type == "ext"


def test_a_device_out_of_range_is_refused():
    beyond = torch.ext.device_count()
    with pytest.raises(RuntimeError, match=f"no device ext:{beyond}"):
        torch.ones(1, device=f"ext:{beyond}")
    with pytest.raises(RuntimeError, match=f"no device ext:{beyond}"):
        torch.ext.set_device(beyond)
    with pytest.raises(ValueError, match="Expected an ext device"):
        torch.ext.synchronize("cpu")


def test_two_devices():
    code = """
        with torch.ext.device(1):
            second = torch.ones(2, device="ext")
        first = (second * 2).to("ext:0")
        print(second.device, first.tolist(), torch.ext.current_device(), end=" ")
        try:
            first + second
        except RuntimeError as error:
            print(error)
    """
    output = output_of(code, **TWO_DEVICES)
    assert re.match(r"ext:1 \[2.0, 2.0\] 0 Expected .*same device.*ext:0.*ext:1", output), output


@cases(
    "tensor",
    {
        "floats": torch.tensor([[1.5, -2.25], [float("nan"), 1e9]]),
        "summarised": torch.arange(5000),
        "complex": torch.tensor([1 + 2j]),
        "0-dim": torch.tensor(True),
    },
)
def test_printing(tensor):
    assert repr(tensor.to(DEVICE)).split() == (repr(tensor)[:-1] + ", device='ext:0')").split()


@cases(
    "duplicate",
    {
        "save": saved_and_loaded,
        "legacy_save": lambda x: saved_and_loaded(x, _use_new_zipfile_serialization=False),
        "pickle": lambda x: pickle.loads(pickle.dumps(x)),
        "deepcopy": copy.deepcopy,
        "lazy_clone": torch._lazy_clone,
    },
)
def test_a_pending_tensor_can_be_duplicated(duplicate):
    original = pending()
    duplicated = duplicate(original)
    original.zero_()
    assert duplicated.is_ext
    assert_same_values(duplicated, PENDING)


def test_pointers_are_unique_while_pending_and_real_after_synchronize():
    tensors = [pending(), pending(), torch.empty(3, device=DEVICE)]
    placeholders = {tensor.data_ptr() for tensor in tensors}
    assert len(placeholders - {0}) == 3
    torch.ext.synchronize()
    assert all(0 < tensor.data_ptr() < 2**57 for tensor in tensors)


def test_memory_shared_through_dlpack_is_never_deferred():
    original = pending()
    alias = torch.from_dlpack(original)
    original.add_(1)
    assert_same_values(alias, PENDING + 1)
    doubled = original * 2
    alias.zero_()
    assert_same_values(doubled, (PENDING + 1) * 2)
    assert_same_values(original, PENDING * 0)


def test_a_storage_keeps_its_contents_when_it_grows_and_is_checked_when_it_shrinks():
    x = pending()
    x.untyped_storage().resize_(4096)
    assert_same_values(x, PENDING)
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="needs a storage of 24 bytes"):
        x + 1


def test_streams_are_per_thread_and_restored():
    side = torch.ext.Stream()
    seen = []
    with torch.ext.stream(side):
        assert torch.ext.current_stream() == side
        thread = threading.Thread(target=lambda: seen.append(torch.ext.current_stream()))
        thread.start()
        thread.join()
    assert seen == [torch.ext.default_stream()] == [torch.ext.current_stream()]
    assert side != torch.ext.default_stream()


@cases("priority", [0, -1])
def test_an_event_orders_two_streams(priority):
    side, done = torch.ext.Stream(priority=priority), torch.ext.Event()
    with torch.ext.stream(side):
        produced = pending()
        done.record()
    torch.ext.current_stream().wait_event(done)
    assert_same_values(produced + 1, PENDING + 1)
    assert done.query()


def test_a_block_is_not_reused_while_another_stream_reads_it():
    side = torch.ext.Stream()
    x = torch.ones(1000).to(DEVICE)
    side.wait_stream(torch.ext.current_stream())
    with torch.ext.stream(side):
        doubled = x * 2
        side.record_event()
    del x
    overwriting = torch.zeros(1000).to(DEVICE)
    side.synchronize()
    assert_same_values(doubled, overwriting.cpu() + 2)


def test_events_measure_time():
    start, end = torch.ext.Event(enable_timing=True), torch.ext.Event(enable_timing=True)
    start.record()
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) >= 0


def test_backward_crosses_streams():
    side = torch.ext.Stream()
    x = torch.ones(4).to(DEVICE).requires_grad_()
    with torch.ext.stream(side):
        inner = x * 3
    torch.ext.current_stream().wait_stream(side)
    (inner * inner).sum().backward()
    assert x.grad.tolist() == [18] * 4


def test_pinned_memory_is_not_reused_during_a_copy():
    copies = []
    for value in range(4):
        pinned = torch.full((1000,), value).pin_memory()
        assert pinned.is_pinned()
        assert pinned[10:].is_pinned()
        copies.append(pinned.to(DEVICE, non_blocking=True))
        del pinned
    assert [copy.sum().item() for copy in copies] == [0, 1000, 2000, 3000]
    assert not torch.ones(3).is_pinned()


@cases(
    "size, send_back",
    {
        "as_it_is": (4, lambda pinned: pinned.to(DEVICE, non_blocking=True)),
        "one_element": (1, lambda pinned: pinned.to(DEVICE, non_blocking=True)),
        "converted": (4, lambda pinned: pinned.to(DEVICE, torch.double, non_blocking=True)),
        "strided": (4, lambda pinned: pinned[::2].to(DEVICE, non_blocking=True)),
    },
)
def test_an_upload_follows_the_download_into_its_source(size, send_back):
    pinned = torch.zeros(size).pin_memory()
    pinned.copy_(torch.full((size,), 8.0, device=DEVICE), non_blocking=True)
    assert set(send_back(pinned).tolist()) == {8}


def test_an_upload_that_does_not_block_passes_only_unrelated_work():
    x, y = torch.ones(4).to(DEVICE), torch.full((4,), 5.0, device=DEVICE)
    earlier = x * 2
    x.copy_(torch.arange(4.0), non_blocking=True)
    y.fill_(6)
    y[:2].copy_(torch.zeros(2), non_blocking=True)
    assert (earlier + x + y).tolist() == [2, 3, 10, 11]


def test_uploads_that_do_not_block_do_not_pile_up():
    batch = torch.ones(1 << 19)

    def add_up():
        return [batch.to(DEVICE, non_blocking=True)[:9].sum() for _ in range(8)]

    assert peak_of(add_up) < 2 * batch.nbytes


@pytest.mark.skipif(torch.ext.target() != "host", reason="the CUDA target has both")
def test_the_host_offers_nothing_to_cuda_code():
    with pytest.raises(RuntimeError, match="no native handle"):
        torch.ext.current_stream().native_handle  # noqa: B018
    assert not hasattr(torch.ones(2, device=DEVICE), "__cuda_array_interface__")


def test_deterministic_mode_fills_new_memory():
    torch.use_deterministic_algorithms(True)
    try:
        fresh = torch.empty(3, device=DEVICE)
        grown = torch.zeros(1, device=DEVICE).resize_(3)
    finally:
        torch.use_deterministic_algorithms(False)
    assert fresh.isnan().tolist() == [True, True, True]
    assert grown.isnan().tolist() == [False, True, True]


def test_threads_share_a_tensor():
    shared = torch.arange(1000.0).to(DEVICE)
    totals = {}

    def work(factor):
        totals[factor] = {(shared * factor + 1).sum().item() for _ in range(50)}

    threads = [threading.Thread(target=work, args=(factor,)) for factor in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {factor: {499_500 * factor + 1000} for factor in range(4)}


def test_generator_state_round_trips():
    torch.manual_seed(11)
    assert torch.ext.initial_seed() == 11
    state = torch.ext.get_rng_state()
    # Users store this state, so its format is fixed.
    assert state.tolist() == [11] + [0] * 15
    with torch.random.fork_rng(device_type=DEVICE):
        torch.ext.manual_seed(12)
    assert torch.ext.initial_seed() == 11
    with pytest.raises(RuntimeError, match="16 bytes"):
        torch.ext.set_rng_state(state[:8])
