"""COO and CSR tensors, as far as ordinary programs need them."""

import copy

import pytest
import torch
from gradients import with_gradients
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, saved_and_loaded
from inputs import sample, small_integers
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]
DTYPES = [torch.int64, torch.float32, torch.complex128]


def holed(shape, dtype=torch.float32, seed=0):
    x = small_integers(shape, dtype, seed)
    return x * (small_integers(shape, torch.int8, seed + 1) > 0)


def uncoalesced(device, dtype=torch.float32, dense=()):
    indices = torch.randint(5, (2, 40), generator=torch.Generator().manual_seed(0))
    return torch.sparse_coo_tensor(
        indices,
        small_integers((40, *dense), dtype),
        (5, 6, *dense),
        device=device,
        check_invariants=True,
    )


def parts_of(x):
    if x.layout == torch.strided:
        return [x]
    if x.is_sparse:
        return [x.coalesce().indices().contiguous(), x.coalesce().values()]
    return [*parts_of(x.to_sparse()), x.values()]


def assert_same_on_both(function):
    """The function takes a device."""
    actual, expected = function(DEVICE), function("cpu")
    assert (actual.device.type, actual.layout, actual.shape) == (
        DEVICE,
        expected.layout,
        expected.shape,
    )
    for ours, theirs in zip(parts_of(actual), parts_of(expected), strict=True):
        assert_same_values(ours.detach(), theirs.detach(), Match.CLOSE)


@cases("layout", LAYOUTS)
@cases("shape", [(7, 9), (0, 3)])
@cases("dtype", [torch.bool, torch.bfloat16, *DTYPES])
def test_conversions(dtype, shape, layout):
    x = holed(shape, torch.int64).to(dtype)
    assert_same_on_both(lambda device: x.to(device).to_sparse(layout=layout))
    moved = x.to_sparse(layout=layout).to(DEVICE)
    assert_same_values(moved.to_dense(), x, Match.VALUE)
    assert_same_values(moved.cpu().to_dense(), x, Match.VALUE)
    assert_same_on_both(lambda device: moved.to(device).to_sparse_csr())


def test_batched_csr():
    x = holed((4, 5)).expand(2, 3, 4, 5).to_sparse_csr()
    assert_same_on_both(lambda device: x.to(device).to_sparse())
    assert_same_values(x.to(DEVICE).to_dense(), x.to_dense())


@cases("dense", [(), (3, 7)])
@cases("dtype", [torch.float16, *DTYPES])
def test_coalesce(dtype, dense):
    assert_same_on_both(lambda device: uncoalesced(device, dtype, dense).coalesce())
    assert_same_on_both(lambda device: uncoalesced(device, dtype, dense).to_dense())


@cases("layout", LAYOUTS[:2])
@cases(
    "function",
    {
        "saved": lambda x, dense: saved_and_loaded(x),
        "copied": lambda x, dense: copy.deepcopy(x.to_sparse()),
        "cast": lambda x, dense: x.double(),
        "zeros": lambda x, dense: torch.zeros_like(x),
        "empty": lambda x, dense: torch.zeros(2, 3, layout=x.layout, device=x.device),
        "values": lambda x, dense: -x.abs().sqrt() * 3,
        "transposed": lambda x, dense: x.t(),
        "sum": lambda x, dense: x.sum(),
        "row": lambda x, dense: x[2],
        "plus_dense": lambda x, dense: dense.add(x, alpha=2),
        "into_dense": lambda x, dense: dense.double().add_(x),
        "plus_sparse": lambda x, dense: x.add(dense.to_sparse(layout=x.layout), alpha=0.5),
        "into_sparse": lambda x, dense: x.add_(dense.to_sparse(layout=x.layout)),
        "times_dense": lambda x, dense: x * dense,
        "times_sparse": lambda x, dense: x * dense.to_sparse(layout=x.layout),
        "mask": lambda x, dense: dense.sparse_mask(x),
        "times_vector": lambda x, dense: x @ dense[0],
        "linear": lambda x, dense: nn.functional.linear(x, dense, dense[:, 0]),
        "from_the_right": lambda x, dense: dense.t() @ x,
    },
)
def test_operators(function, layout):
    x, dense = holed((6, 8)).to_sparse(layout=layout), holed((6, 8), seed=5)
    assert_same_on_both(lambda device: function(x.to(device, copy=True), dense.to(device)))


@cases(
    "function",
    {
        "difference": lambda x: x - 2 * x,
        "quotient": lambda x: x / 4,
        "sum_of_rows": lambda x: torch.sparse.sum(x, 1),
        "norm": lambda x: x.norm(),
        "cat": lambda x: torch.cat([x, x], 1),
        "mask_of_sparse": lambda x: x.sparse_mask(
            x.new_ones(5, 6, layout=torch.strided).triu().to_sparse()
        ),
        "product": lambda x: x @ torch.arange(12.0, device=x.device).view(6, 2),
    },
)
def test_uncoalesced_operands(function):
    assert_same_on_both(lambda device: function(uncoalesced(device)))


@cases("layout", LAYOUTS)
@cases("dtype", [torch.float32, torch.complex128])
@cases("width", [1, 70])
def test_addmm(width, dtype, layout):
    def product(addend, x, dense):
        return torch.addmm(addend, x.to_sparse(layout=layout), dense, beta=2, alpha=-0.5)

    inputs = (
        small_integers((33, width), dtype),
        holed((33, 20), dtype),
        small_integers((20, width), dtype),
    )
    assert_matches_cpu(product, *inputs, match=Match.VALUE)


@cases("layout", LAYOUTS[:2])
@cases(
    "layer",
    {
        "sparse_mm": torch.sparse.mm,
        "mm": lambda x, dense: x.detach() @ dense + x.to_dense().sum(),
    },
)
def test_gradients(layer, layout):
    function = with_gradients(lambda x, dense: layer(x.to_sparse(layout=layout), dense))
    assert_matches_cpu(function, holed((6, 8)), small_integers((8, 3)), match=Match.VALUE)


@cases("is_coalesced", [False, True])
def test_the_gradient_of_a_masked_tensor(is_coalesced):
    def layer(x):
        mask = uncoalesced(x.device)
        return x.sparse_mask(mask.coalesce() if is_coalesced else mask).to_dense()

    assert_matches_cpu(with_gradients(layer), small_integers((5, 6)), match=Match.VALUE)


def test_the_gradient_of_values():
    def layer(values, indices):
        x = torch.sparse_coo_tensor(indices, values, (3, 3), check_invariants=False)
        return torch.sparse.sum(x * x, 0).to_dense()

    indices = torch.tensor([[0, 2, 1], [1, 1, 0]])
    assert_matches_cpu(with_gradients(layer), sample((3,)), indices, match=Match.CLOSE)


@cases("layout", LAYOUTS[:2])
def test_a_model_with_a_sparse_buffer_moves(layout):
    model = nn.Linear(2, 2)
    model.register_buffer("graph", torch.eye(2).to_sparse(layout=layout))
    state = saved_and_loaded(model.to(DEVICE).state_dict())
    model.graph.values().zero_()
    model.load_state_dict(state)
    assert "device='ext:0'" in repr(model.graph)
    assert model.cpu().graph.to_dense().tolist() == [[1, 0], [0, 1]]


@cases("layer", [nn.Embedding, nn.EmbeddingBag])
@cases(
    "make_optimizer",
    {
        "sgd": torch.optim.SGD,
        "momentum": lambda parameters, lr: torch.optim.SGD(parameters, lr, momentum=0.9),
        "adagrad": torch.optim.Adagrad,
        "sparse_adam": torch.optim.SparseAdam,
    },
)
def test_sparse_gradients_train(make_optimizer, layer):
    def trained(device):
        torch.manual_seed(0)
        table = layer(20, 5, padding_idx=1, sparse=True).to(device)
        optimizer = make_optimizer(table.parameters(), lr=0.05)
        for batches in torch.randint(20, (4, 2, 3, 4)).to(device):
            optimizer.zero_grad()
            for indices in batches:
                table(indices).square().sum().backward()
            assert table.weight.grad.is_sparse
            optimizer.step()
        return table.weight

    assert_same_on_both(trained)


@cases(
    "bounds, columns",
    [
        ([1, 1, 2], [0, 1]),
        ([0, 1, 1], [0, 1]),
        ([0, 3, 2], [0, 1]),
        ([0, 1, 2], [0, 3]),
        ([0, 2, 2], [1, 1]),
    ],
)
def test_invariants_are_checked_on_request(bounds, columns):
    def make(bounds, columns):
        return torch.sparse_csr_tensor(
            bounds, columns, [1.0, 2.0], (2, 3), device=DEVICE, check_invariants=True
        )

    assert make([0, 1, 2], [1, 1]).to_dense().tolist() == [[0, 1, 0], [0, 2, 0]]
    with pytest.raises(RuntimeError, match="is not satisfied"):
        make(bounds, columns)


@cases(
    "function",
    {"to_dense": torch.Tensor.to_dense, "mm": lambda x: x @ torch.ones(2, 2, device=DEVICE)},
)
def test_an_index_out_of_bounds(function):
    x = torch.sparse_coo_tensor(
        [[0], [2**40]], [1.0], (2, 2), device=DEVICE, check_invariants=False
    )
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        function(x).cpu()
    assert x._values().item() == 1


@cases("bounds, columns", [([0, 2], [0, 1]), ([0, 1, 2], [0, 1, 1])])
def test_a_product_refuses_unchecked_arrays_of_the_wrong_lengths(bounds, columns):
    x = torch.sparse_csr_tensor(
        bounds, columns, [1.0, 2.0], (2, 2), device=DEVICE, check_invariants=False
    )
    with pytest.raises(RuntimeError, match="A CSR matrix of 2 rows and 2 values cannot have"):
        x @ torch.ones(2, 2, device=DEVICE)


@cases(
    "function",
    {
        "sum_of_csr_rows": lambda x: x.to_sparse_csr().sum(1, keepdim=True),
        "softmax": lambda x: torch.sparse.softmax(x, 0),
        "blocks": lambda x: x.to_sparse_bsr((1, 1)),
        "two_sparse_factors": lambda x: torch.sparse.mm(x, x),
        "two_csr_factors": lambda x: x.to_sparse_csr() @ x.to_sparse_csr(),
    },
)
def test_the_rest_is_refused(function):
    with pytest.raises(NotImplementedError, match="no kernel for sparse tensors"):
        function(torch.eye(2, device=DEVICE).to_sparse())


@cases("function", [torch.add, torch.mul, torch.mm])
@cases("is_sparse_on_cpu", [False, True])
def test_mixed_devices_are_refused(function, is_sparse_on_cpu):
    first, second = (DEVICE, "cpu") if is_sparse_on_cpu else ("cpu", DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        function(torch.eye(2, device=first), torch.eye(2, device=second).to_sparse())
