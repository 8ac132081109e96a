"""What PyTorch and torchvision offer only to the devices on a list."""

import pytest
import torch
from harness import DEVICE, Match, assert_same_values, cases, fallback

import torch_ext  # noqa: F401


@pytest.mark.training
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_and_its_gradient():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    x = torch.randn(1, 2, 8, 4, requires_grad=True)
    distance = torch.arange(8.0)[:, None] - torch.arange(8)
    bias = (distance / 8).masked_fill(distance < 0, -torch.inf)
    expected = torch.nn.functional.scaled_dot_product_attention(x, x, x, bias)
    y = x.to(DEVICE)
    causal = create_block_mask(lambda b, h, i, j: i >= j, None, None, 8, 8, DEVICE)
    actual = flex_attention(y, y, y, lambda score, b, h, i, j: score + (i - j) / 8, causal)
    assert_same_values(actual.detach(), expected.detach(), Match.CLOSE)
    gradients = (torch.autograd.grad(z.square().sum(), x)[0] for z in (actual, expected))
    assert_same_values(*gradients, Match.CLOSE)


def test_opcheck_passes_a_right_operator_and_fails_a_wrong_one():
    @torch.library.custom_op("lists::right", mutates_args=())
    def right(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    right.register_fake(torch.empty_like)
    right.register_autograd(lambda context, gradient: gradient * 2)
    inputs = (torch.ones(3, device=DEVICE, requires_grad=True),)
    assert set(torch.library.opcheck(right, inputs).values()) == {"SUCCESS"}

    torch.library.define("lists::wrong", "(Tensor x) -> Tensor")
    torch.library.impl("lists::wrong", "PrivateUse1", torch.sin)
    with pytest.raises(Exception, match="does not have an autograd kernel"):
        torch.library.opcheck(
            torch.ops.lists.wrong, inputs, test_utils="test_autograd_registration"
        )


@cases("dtype", [torch.float16, torch.bfloat16])
def test_torchvision_under_autocast(dtype):
    ops = pytest.importorskip("torchvision").ops
    images, scores = torch.randn(1, 2, 8, 8).to(dtype), torch.rand(3).to(dtype)
    boxes = torch.tensor([[0.0, 0, 4, 4], [1, 0, 4, 4], [4, 4, 7, 7]])

    def detect(device):
        x, corners = images.to(device).detach().requires_grad_(), boxes.to(device)
        with torch.autocast(device, dtype):
            kept, pooled = ops.nms(corners, scores.to(device), 0.5), ops.roi_align(x, [corners], 2)
        return kept, pooled.detach(), *torch.autograd.grad(pooled.sum(), x)

    with fallback("allow"):
        for actual, expected in zip(detect(DEVICE), detect("cpu"), strict=True):
            assert_same_values(actual, expected)
