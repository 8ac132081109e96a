"""Past one device: two processes on loopback, and two devices in one process."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forked
import pytest
from processes import PACKAGE_PARENT, TWO_DEVICES, output_of

HERE = Path(__file__).parent
WITH_HARNESS = f"{PACKAGE_PARENT}:{HERE}:{HERE.parent / 'support'}"


@pytest.mark.slow
@pytest.mark.training
def test_collectives_equal_cpus_and_data_parallel_equals_one_process(tmp_path):
    def run_rank(rank):
        code = f"import sys; sys.argv[1:] = [{rank}, {str(tmp_path)!r}]; import distributed_rank"
        return output_of(code, PYTHONPATH=WITH_HARNESS, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS=1)

    with ThreadPoolExecutor(2) as pool:
        for output in pool.map(run_rank, range(2)):
            assert output.split() == ["collectives", "data_parallel"] * 3


def test_copies_between_two_devices():
    code = """
        import pytest
        from harness import assert_same_tensor, assert_same_values
        from inputs import sample

        def check(destination, source, view=lambda x: x):
            for non_blocking in (False, True):
                result = destination.to("ext:1")
                view(result).copy_(source(lambda x: x.to("ext:0")), non_blocking)
                expected = destination.clone()
                view(expected).copy_(source(lambda x: x))
                assert_same_tensor(result, expected)

        x, z = sample((4, 6)), sample((4, 6), torch.complex64)
        check(torch.zeros(4, 6), lambda place: -place(x))
        check(torch.zeros(6, 4), lambda place: place(x).T)
        check(torch.zeros(4, 3), lambda place: place(x)[:, ::2])
        check(torch.zeros(4, 12), lambda place: place(x), lambda y: y[:, ::2])
        check(torch.zeros(4, 6), lambda place: place(x)[1])
        check(torch.zeros(4, 6, dtype=torch.int16), lambda place: place(x))
        check(torch.zeros_like(z), lambda place: place(z).conj())

        # Several pinned blocks' worth, on side streams, while the source is overwritten at once.
        large = torch.arange(5_000_001, dtype=torch.int32)
        with torch.ext.stream(torch.ext.Stream(0)), torch.ext.stream(torch.ext.Stream(1)):
            source = large.to("ext:0")
            moved = source.to("ext:1", non_blocking=True)
            source.copy_(-large)
            assert torch.equal(moved.cpu(), large)

        weight = x.to("ext:0").requires_grad_()
        (weight.to("ext:1") * x.to("ext:1")).sum().backward()
        assert_same_values(weight.grad, x)

        with pytest.raises(IndexError):
            x.to("ext:0")[torch.tensor([9], device="ext:0")].to("ext:1").cpu()
        print("done")
    """
    assert forked.output_of(code, **TWO_DEVICES) == "done"
