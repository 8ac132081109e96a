"""Attention and its gradients, against CPU's formula in float64."""

import pytest
import torch
from counting import launches_of, peak_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases, to_device
from inputs import FLOATS
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend

pytestmark = pytest.mark.loops


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def with_gradients(tensors, mask=None, **options):
    leaves = [each.detach().requires_grad_() for each in tensors]
    output = attend(*leaves, mask, **options)
    return output, *torch.autograd.grad(output, leaves, noise(*output.shape, seed=9).to(output))


def assert_near(found, exact, dtype):
    """Within a few roundings of the largest element. test_products.py has the strict rule."""
    tolerance = (2 if dtype.itemsize == 2 else 64) * torch.finfo(dtype).eps
    for result, expected in zip(found, exact, strict=True):
        assert (result.dtype, result.shape) == (dtype, expected.shape)
        assert (result.cpu() - expected).abs().max() <= tolerance * expected.abs().max().clamp(1)


def assert_attends(tensors, mask=None, dtype=torch.float64, **options):
    def moved(device, wide):
        def move(x):
            return x.to(dtype).to(device, wide) if x.is_floating_point() else x.to(device)

        return [*map(move, tensors)], None if mask is None else move(mask)

    with sdpa_kernel(SDPBackend.MATH):
        exact = with_gradients(*moved("cpu", torch.float64), **options)
    with torch.ext.explain() as explanation:
        found = with_gradients(*moved(DEVICE, dtype), **options)
    assert [kernel.kind for kernel in explanation.kernels].count("attend") == 2
    assert_near(found, exact, dtype)


def operands(queries, keys, width=8, value_width=8, batch=(2, 3)):
    sizes = (queries, width), (keys, width), (keys, value_width)
    return [noise(*batch, *size, seed=seed) for seed, size in enumerate(sizes)]


MASKS = {
    "none": lambda queries, keys: None,
    "bool": lambda queries, keys: noise(2, 1, queries, keys) > -1,
    "additive": lambda queries, keys: noise(queries, keys),
    "transposed": lambda queries, keys: noise(keys, queries).T,
    "of_keys": lambda queries, keys: noise(2, 1, 1, keys) > -1,
    "of_heads": lambda queries, keys: noise(3, queries, keys),
    "whole_rows": lambda queries, keys: noise(queries, 1) > 0,
    "a_huge_row": lambda queries, keys: (torch.arange(queries)[:, None] == 0).double() * -1e30,
    "all_but_the_last_key": lambda queries, keys: torch.arange(keys)[None] == keys - 1,
}
LENGTHS = [(1, 1), (1, 70), (3, 17), (20, 5), (70, 135)]


@cases("dtype", [torch.float32, torch.float64])
@cases("lengths", LENGTHS)
@cases("make_mask", MASKS)
def test_masks(make_mask, lengths, dtype):
    assert_attends(operands(*lengths), make_mask(*lengths), dtype)


@cases("dtype", FLOATS)
@cases("lengths", [*LENGTHS, (135, 70)])
@cases("is_causal", [False, True])
def test_lengths_and_dtypes(is_causal, lengths, dtype):
    assert_attends(operands(*lengths, width=19, value_width=5), dtype=dtype, is_causal=is_causal)


@cases("lengths", [(1, 9000), (2100, 2100)])
@cases("is_causal", [False, True])
@pytest.mark.large
def test_long_sequences(is_causal, lengths):
    assert_attends(operands(*lengths, batch=(1, 2)), dtype=torch.float32, is_causal=is_causal)


@cases("batch, lengths", [((3, 5), (140, 330)), ((2, 3), (70, 2600))])
def test_more_scores_than_a_block_holds(batch, lengths):
    query, key, value = operands(*lengths, width=2, value_width=2, batch=batch)
    assert_attends([query, key[:, :1], value[:1]], noise(batch[1], 1, lengths[1]))


@cases(
    "batches",
    {
        "none": ((), ()),
        "one": ((3,), (3,)),
        "three": ((2, 1, 3), (2, 1, 3)),
        "shared_keys": ((2, 3), (1, 1)),
        "shared_queries": ((1, 3), (2, 3)),
        "fewer_dimensions": ((2, 3), (3,)),
    },
)
def test_leading_dimensions_are_broadcast(batches):
    assert_attends([noise(*batches[0], 6, 4), *operands(6, 7, 4, batch=batches[1])[1:]])


@cases("queries", [1, 9])
@cases("shared_heads", [1, 2, 6])
def test_grouped_queries(shared_heads, queries):
    query = noise(2, queries, 6, 8).transpose(1, 2)
    assert_attends([query, *operands(1, 7, batch=(2, shared_heads))[1:]], enable_gqa=True, scale=-2)


VIEWS = {
    "contiguous": lambda x: x,
    "heads_side_by_side": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
    "by_columns": lambda x: x.mT.contiguous().mT,
    "with_gaps": lambda x: x.repeat(1, 1, 2, 2)[:, :, ::2, :8],
    "one_row_repeated": lambda x: x[:, :, :1].expand(x.shape),
}


@cases("view", VIEWS)
def test_any_strides_give_cpus(view):
    assert_matches_cpu(lambda *x: attend(*map(view, x)), *operands(5, 6), match=Match.CLOSE)


@cases("queries", [1, 70])
@cases("dtype", [torch.bfloat16, torch.float64])
def test_dropout_keeps_the_weights_that_the_formula_keeps(dtype, queries):
    tensors = [each.to(DEVICE, dtype) for each in operands(queries, 75)]
    torch.manual_seed(3)
    with sdpa_kernel(SDPBackend.MATH):
        exact = with_gradients([each.double() for each in tensors], dropout_p=0.3)
    state = torch.ext.get_rng_state()
    torch.manual_seed(3)
    assert_near(with_gradients(tensors, dropout_p=0.3), [each.cpu() for each in exact], dtype)
    assert torch.equal(torch.ext.get_rng_state(), state)


def test_the_mask_has_a_gradient_and_the_gradients_have_theirs():
    def derivatives(*tensors):
        leaves = [each.detach().requires_grad_() for each in tensors]
        first = torch.autograd.grad(attend(*leaves).square().sum(), leaves, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), leaves)
        return [each.flatten() for each in (*first, *second)]

    assert_matches_cpu(derivatives, *operands(4, 5), noise(4, 5), match=Match.CLOSE)


def test_the_output_can_be_updated_before_the_backward_pass():
    def gradients(*tensors):
        leaves = [each.detach().requires_grad_() for each in tensors]
        loss = attend(*leaves).mul_(3).add_(1).square().sum()
        return [each.flatten() for each in torch.autograd.grad(loss, leaves)]

    assert_matches_cpu(gradients, *operands(4, 5, batch=(2,)), match=Match.CLOSE)


@cases("special", [torch.nan, torch.inf])
@cases("queries", [1, 20])
def test_a_score_that_is_not_finite_spoils_only_its_row(queries, special):
    mask = torch.zeros(3, queries, 70, dtype=torch.float64)
    mask[1, 0, 3] = special
    assert_matches_cpu(attend, *operands(queries, 70, batch=(3,)), mask, match=Match.CLOSE)


@cases(
    "batches", {"batch": ((2, 3), (3, 3)), "heads": ((2, 4), (2, 2)), "groups": ((2, 3), (2, 2))}
)
def test_tensors_that_do_not_go_together_are_refused(batches):
    tensors = [noise(*batches[0], 6, 8), *operands(6, 7, batch=batches[1])[1:]]
    with pytest.raises(RuntimeError, match=r"must match|must divide"):
        attend(*map(to_device, tensors), enable_gqa=batches == ((2, 3), (2, 2)))


def test_inference_mode_records_nothing_even_with_gradients_enabled():
    x = to_device(noise(1, 2, 3, 4)).requires_grad_()
    with torch.inference_mode(), torch.enable_grad():
        assert not attend(x, x, x).requires_grad


def test_multihead_attention_refuses_complex_numbers():
    layer = torch.nn.MultiheadAttention(8, 2, batch_first=True, dtype=torch.cfloat, device=DEVICE)
    x = to_device(noise(2, 5, 8).cfloat())
    with torch.no_grad(), pytest.raises(NotImplementedError, match="ComplexFloat"):
        layer.eval()(x, x, x)


def test_it_is_one_launch():
    x = to_device(noise(2, 5, 3, 4)).transpose(1, 2)
    assert launches_of(lambda: attend(x, x, x).transpose(1, 2).flatten(2)) == 1


@pytest.mark.large
def test_its_memory_is_linear_in_the_length():
    tensors = [each.to(DEVICE, torch.float32) for each in operands(8192, 8192, batch=(1, 4))]
    all_weights = 4 * 8192 * 8192 * 4
    assert peak_of(lambda: with_gradients(tensors, is_causal=True)) < all_weights / 6


@cases("needs_weights", [False, True])
@cases("hidden_keys", [0, 2, 5])
def test_multihead_attention_reaches_it(hidden_keys, needs_weights):
    layer = torch.nn.MultiheadAttention(8, 2, batch_first=True).double().eval()
    x, padding = noise(2, 5, 8), torch.arange(5) < torch.tensor([[0], [hidden_keys]])

    @torch.no_grad()
    def run(x, padding):
        return layer.to(x.device)(x, x, x, key_padding_mask=padding, need_weights=needs_weights)

    expected = run(x, padding)
    with torch.ext.explain() as explanation:
        found = run(to_device(x), to_device(padding))
    assert "attend" in [kernel.kind for kernel in explanation.kernels]
    for index in range(1 + needs_weights):
        assert_same_tensor(found[index], expected[index], Match.CLOSE)
