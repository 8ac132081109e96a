"""Small models of the kinds in test_pretrained.py, with random weights, and safetensors."""

import copy

import pytest
import torch
from harness import DEVICE, Match, assert_same_values, cases

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*torch.jit.*deprecated", "ignore::torch.jit.TracerWarning"
)
TOKENS = torch.tensor([[3, 9, 4, 1, 7], [0, 0, 5, 2, 8]])


def twins(model_type, kind="AutoModel", **sizes):
    """On CPU and on the device."""
    import transformers  # Late, as it takes seconds in every process that collects this file.

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **sizes)
    model = getattr(transformers, kind).from_config(config).eval()
    return model, copy.deepcopy(model).to(DEVICE)


def small_gpt2():
    sizes = {"vocab_size": 32, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    return twins("gpt2", "AutoModelForCausalLM", bos_token_id=0, eos_token_id=0, **sizes)


def small_bert():
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2}
    models = twins("bert", vocab_size=32, num_hidden_layers=1, **sizes)
    return *models, (TOKENS, (TOKENS > 0).long())


def small_resnet():
    sizes = {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 1]}
    return *twins("resnet", "AutoModelForImageClassification", **sizes), (
        torch.randn(2, 3, 16, 16),
    )


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(*inputs)[0]


@torch.no_grad()
def outputs_eager_and_traced(model, inputs):
    inputs = tuple(x.to(DEVICE) for x in inputs)
    traced = torch.jit.trace(FirstOutput(model), inputs, check_trace=False)
    # TorchScript profiles the first calls, and only then runs its optimized graph.
    return [model(*inputs)[0], *(traced(*inputs) for _ in range(3))]


def test_a_language_model_generates_cpus_tokens():
    def generate(model):
        tokens = TOKENS.to(model.device)
        options = {"do_sample": False, "min_new_tokens": 4, "max_new_tokens": 4, "pad_token_id": 0}
        return model.generate(tokens, attention_mask=(tokens > 0).long(), **options)

    reference, model = small_gpt2()
    assert_same_values(generate(model), generate(reference))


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
