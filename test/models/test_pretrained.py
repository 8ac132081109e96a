"""Pretrained models, downloaded from Hugging Face. They are too large for the simulator."""

import copy

import pytest
import torch
from harness import DEVICE
from hugging_face import outputs_eager_and_traced

pytestmark = [
    pytest.mark.network,
    pytest.mark.large,
    pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated", "ignore::torch.jit.TracerWarning"),
]


def pretrained(kind, name):
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


def assert_outputs_match_cpus(model, *inputs):
    with torch.no_grad():
        expected = model(*inputs)[0]
    for output in outputs_eager_and_traced(copy.deepcopy(model).to(DEVICE), inputs):
        assert output.is_ext
        # Dozens of layers each round differently, by about float32's 1e-7.
        torch.testing.assert_close(output.cpu(), expected, rtol=1e-4, atol=1e-4)


def test_minilm_matches_cpu():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    sentences = ["A short one.", "The keeper climbed the stairs of the lighthouse once more."]
    batch = pretrained("AutoTokenizer", name)(sentences, padding=True, return_tensors="pt")
    assert_outputs_match_cpus(pretrained("AutoModel", name), batch.input_ids, batch.attention_mask)


@pytest.mark.full
def test_resnet50_matches_cpu():
    model = pretrained("AutoModelForImageClassification", "microsoft/resnet-50")
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    assert_outputs_match_cpus(model, images)


@pytest.mark.full
def test_distilgpt2_generates_cpus_tokens():
    name = "distilbert/distilgpt2"
    model = pretrained("AutoModelForCausalLM", name)
    prompt = pretrained("AutoTokenizer", name)("The lighthouse keeper", return_tensors="pt")
    options = {"do_sample": False, "min_new_tokens": 32, "max_new_tokens": 32, "pad_token_id": 0}
    expected = model.generate(**prompt, **options)
    tokens = model.to(DEVICE).generate(**prompt.to(DEVICE), **options)
    assert tokens.is_ext
    assert tokens.tolist() == expected.tolist()
