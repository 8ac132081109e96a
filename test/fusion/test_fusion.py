"""What shares a kernel, what gets memory, and that eager order holds."""

import pytest
import torch
from counting import launches_of, peak_of
from harness import DEVICE, assert_matches_cpu, assert_same_values, cases, fusion

N = 4096
BYTES = 4 * N


@pytest.fixture
def x():
    return torch.linspace(-2, 3, N).reshape(64, 64).to(DEVICE)


def chain(x):
    return torch.minimum(-x, x * x + 1).tanh()


def keeps_an_intermediate(x):
    kept = x * 2
    return kept, (kept + 1).sum()


def updates_in_place(x):
    return x.mul_(2).add_(1).relu_()


def interleaves(x):
    a, b = x + 1, x[0] + 1
    return a * 2, b * 2


def test_a_chain_is_one_launch_and_allocates_only_its_result(x):
    assert launches_of(chain, x) == 1
    assert peak_of(chain, x) == BYTES


def test_without_fusion_each_operator_is_a_launch(x):
    with fusion(False):
        assert launches_of(chain, x) == 5


@cases(
    "function",
    {
        "into_a_full_reduction": lambda x: torch.minimum(-x, x * x).amin(),
        "into_min_with_indices": lambda x: (x * x - x).min(0),
        "into_argmax": lambda x: (x * x - x).argmax(),
        "into_mean": lambda x: (x * x).mean(1),
        "transposed": lambda x: chain(x.t()),
        "sliced": lambda x: chain(x[::2, 1:]),
        "through_a_transpose": lambda x: (x + 1).t() * 2,
        "through_a_reshape": lambda x: (x + 1).view(8, -1) * 2,
        "through_casts": lambda x: ((x * 3).to(torch.int32) + 1).half().sqrt(),
        "with_a_broadcast_operand": lambda x: (x + x[0]) * x[:, :1],
        "with_a_number_in_where": lambda x: torch.where(x > 0, x, 0.5) * 2,
        "with_a_factory": lambda x: x + torch.arange(N, device=DEVICE).view(64, 64),
        "with_a_broadcast_constant": lambda x: x * torch.full((64,), 2.0, device=DEVICE),
        "isfinite": torch.isfinite,
        "two_branches": lambda x: (x + 1) * (x - 1),
        "keeps_an_intermediate": keeps_an_intermediate,
        "updates_in_place": updates_in_place,
    },
)
def test_is_one_launch(function, x):
    assert launches_of(function, x) == 1


def test_a_factory_feeds_a_reduction_without_memory():
    def smallest():
        x = torch.linspace(-25, 147, 100_000, device=DEVICE)
        return torch.minimum(-x, x * x).amin()

    assert launches_of(smallest) == 1
    assert peak_of(smallest) == 512


def test_groups_follow_dependencies_not_adjacency(x):
    assert launches_of(interleaves, x) == 2


def test_a_result_that_nobody_reads_is_never_computed(x):
    def drop():
        chain(x)

    assert launches_of(drop) == 0


def test_a_result_takes_the_memory_of_an_input_that_died():
    holder = [torch.ones(N).to(DEVICE)]
    assert peak_of(lambda: holder.append(holder.pop() + 1)) == 0
    assert_same_values(holder[0], torch.full((N,), 2.0))


def test_temporaries_of_separate_steps_do_not_pile_up(x):
    def steps():
        results = []
        for step in range(20):
            temporary = x * step
            results.append((temporary + temporary.t()).sum())
        return results

    assert peak_of(steps) <= 2 * BYTES + 20 * 512


def test_an_accumulation_does_not_wait_for_all_its_temporaries(x):
    def accumulate(total):
        for step in range(30):
            total += (x * step).t()
        return total

    assert peak_of(accumulate, x.clone()) <= 2 * BYTES


def test_a_chain_longer_than_the_window_is_right():
    def count(x):
        for _ in range(5000):
            x = x + 1
        return x

    assert_matches_cpu(count, torch.arange(70.0))


def test_the_window_can_fill_up_at_any_step_of_an_operator():
    """Inside fold, a copy dies before the kernel that reads it is recorded."""
    filler = torch.zeros(1).to(DEVICE)
    for waiting in range(4084, 4096):
        blocks = torch.arange(216.0).view(2, 9, 12).mT + waiting
        on_device = blocks.to(DEVICE)
        for _ in range(waiting):
            filler.neg_()
        folded = torch.nn.functional.fold(on_device, (4, 4), 2)
        assert_same_values(folded, torch.nn.functional.fold(blocks, (4, 4), 2))


def test_a_sum_of_many_tensors_is_right():
    assert_matches_cpu(lambda *terms: sum(terms), *(torch.arange(70.0) * k for k in range(50)))


def swap(a, b):
    held = a.clone()
    a.copy_(b)
    b.copy_(held)


def reads_before_an_update(a, b):
    earlier = a.clone()
    a.add_(b)
    return earlier * 2, earlier.sum()


def shifts_through_a_temporary(a, b):
    a[1:] = a[:-1] + b[1:]


def fills_then_overwrites_a_part(a, b):
    c = torch.ones_like(a)
    c[::2] = b[::2]
    return a + c


def reinterprets(a, b):
    return (a + b).view(torch.int32) + 1


@cases("size", [5, 64, 3000])
@cases(
    "function",
    {
        function.__name__: function
        for function in (
            swap,
            reads_before_an_update,
            shifts_through_a_temporary,
            fills_then_overwrites_a_part,
            reinterprets,
        )
    },
)
def test_eager_order_holds(function, size):
    assert_matches_cpu(function, torch.arange(size) * 1.5, torch.arange(size) * -7.0)


def test_an_operator_reads_all_of_an_overlapping_input_before_it_writes():
    grid = torch.arange(3000.0).view(30, 100)
    on_device = grid.to(DEVICE)
    on_device[:, 1:].add_(on_device[:, :-1])
    grid[:, 1:].add_(grid[:, :-1].clone())
    assert_same_values(on_device, grid)


def test_a_cpu_number_is_read_at_the_call(x):
    factor = torch.tensor(2.0)
    result = x * factor
    factor.fill_(5)
    assert_same_values(result, x.cpu() * 2)


def test_operators_do_not_contract_into_one_rounding():
    a = torch.full((100,), 1 + 2**-12)
    assert_matches_cpu(lambda a, b: a * a + b, a, -(a * a))


def test_an_error_in_the_data_is_raised_even_if_its_result_died():
    numbers = torch.arange(5).to(DEVICE)
    other = numbers * 2
    with pytest.raises(RuntimeError, match=r"ZeroDivisionError.* div"):
        torch.div(numbers, numbers, rounding_mode="floor")
        torch.ext.synchronize()
    assert other.tolist() == [0, 2, 4, 6, 8]


@cases("dim", [None, 0, 1])
def test_sums_do_not_depend_on_threads_or_alignment(dim):
    values = torch.randn(1 + 600 * 500, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    misaligned = values[1:].view(600, 500)
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        expected = misaligned.clone().sum(dim).cpu()
        torch.set_num_threads(3)
        assert_same_values(misaligned.sum(dim), expected)
    finally:
        torch.set_num_threads(threads)


def test_new_shapes_and_numbers_compile_nothing():
    def step(rows, rate):
        weights = torch.ones(rows, 33).to(DEVICE)
        return weights.add_(weights * weights, alpha=rate).sum(1).cpu()

    step(7, 0.5)
    torch.ext.reset_stats()
    for rows, rate in [(1, 1.0), (8, 0.25), (1000, 0.125)]:
        assert_same_values(step(rows, rate), torch.full((rows,), 33 * (1 + rate)))
    assert torch.ext.stats()["compilations"] == 0
