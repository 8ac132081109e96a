"""Weight-only quantization, as torchao calls it."""

import copy

import pytest
import torch
from counting import peak_of
from harness import DEVICE, assert_same_values
from products import product_bound

pytestmark = pytest.mark.target_independent


def torchao():
    """It takes seconds to import, which collecting should not."""
    return pytest.importorskip("torchao.quantization")


def quantized(layer, config):
    model = torch.nn.Sequential(copy.deepcopy(layer)).to(DEVICE)
    torchao().quantize_(model, config)
    torch.ext.synchronize()
    return model


@torch.no_grad()
def test_int8_weights_are_never_widened_in_memory():
    layer, x = torch.nn.Linear(512, 256, bias=False), torch.randn(1, 512)
    model = quantized(layer, torchao().Int8WeightOnlyConfig())
    weight = model[0].weight
    operands = x, weight.qdata.cpu().double(), weight.scale.cpu()
    bound = product_bound(lambda x, w, s: x @ w.T * s.T, operands, {}, torch.float32)
    bound.check(model(x.to(DEVICE)))
    if torch.ext.target() == "host":
        assert peak_of(lambda: model(x.to(DEVICE)).cpu()) < weight.numel()


@torch.no_grad()
def test_int4_weights_that_fit_four_bits_give_the_same_product():
    layer = torch.nn.Linear(1024, 24, bias=False, dtype=torch.bfloat16)
    layer.weight.copy_(torch.rand(24, 64, 16).argsort(-1).flatten(1) - 8)
    x = torch.randint(-1, 2, (2, 1024)).bfloat16()
    config = torchao().Int4WeightOnlyConfig(int4_packing_format="tile_packed_to_4d")
    model = quantized(layer, config)
    assert model[0].weight.qdata.nbytes == layer.weight.numel() // 2
    assert_same_values(model(x.to(DEVICE)), (x.double() @ layer.weight.double().T).bfloat16())
