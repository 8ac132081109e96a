"""Small models of the kinds in test_pretrained.py, with random weights, and safetensors."""

import pytest
from harness import DEVICE, Match, assert_same_values, cases
from hugging_face import (
    greedy_tokens,
    outputs_eager_and_traced,
    small_bert,
    small_gpt2,
    small_resnet,
)

pytestmark = [
    pytest.mark.network,
    pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated", "ignore::torch.jit.TracerWarning"),
]


def test_a_language_model_generates_cpus_tokens():
    reference, model = small_gpt2()
    assert_same_values(greedy_tokens(model), greedy_tokens(reference))


@cases("make", {"bert": small_bert, "resnet": small_resnet})
def test_outputs_match_cpus(make):
    reference, model, inputs = make()
    for output in outputs_eager_and_traced(model, inputs):
        assert_same_values(output, reference(*inputs)[0].detach(), Match.CLOSE)


def test_safetensors_keep_pending_and_tied_weights(tmp_path):
    reference, model = small_gpt2()
    for twin in (reference, model):
        twin.lm_head.weight.detach().mul_(2)
    model.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path).to(DEVICE)
    assert loaded.lm_head.weight is loaded.transformer.wte.weight
    for name, tensor in loaded.state_dict().items():
        assert_same_values(tensor, reference.state_dict()[name])
