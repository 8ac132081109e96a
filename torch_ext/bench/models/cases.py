"""What `bench models` measures. Each case takes a device, and returns one call's work on it."""

import importlib
from collections.abc import Callable
from typing import Any

import torch

from torch_ext.bench.models import networks

Step = Callable[[], torch.Tensor]

_PROMPT = "The lighthouse keeper climbed the stairs for the last time, and at the top he found"
_NEW_TOKENS = 32


def _pretrained(kind: str, name: str) -> Any:
    return getattr(importlib.import_module("transformers"), kind).from_pretrained(name)


def distilgpt2(device: str) -> Step:
    """32 greedy tokens after one prompt"""
    name = "distilbert/distilgpt2"
    model = _pretrained("AutoModelForCausalLM", name).to(device)
    prompt = _pretrained("AutoTokenizer", name)(_PROMPT, return_tensors="pt").to(device)
    return lambda: model.generate(
        **prompt,
        do_sample=False,
        min_new_tokens=_NEW_TOKENS,
        max_new_tokens=_NEW_TOKENS,
        pad_token_id=model.config.eos_token_id,
    )


def minilm(device: str) -> Step:
    """all-MiniLM-L6-v2: embeddings of 32 sentences, padded to 64 tokens"""
    model = _pretrained("AutoModel", "sentence-transformers/all-MiniLM-L6-v2").to(device)
    tokens = torch.randint(1000, 30000, (32, 64)).to(device)
    mask = (torch.arange(64) < torch.arange(33, 65).unsqueeze(1)).long().to(device)

    @torch.no_grad()
    def embed() -> torch.Tensor:
        states = model(tokens, attention_mask=mask).last_hidden_state
        mean = (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
        return torch.nn.functional.normalize(mean)

    return embed


def resnet50(device: str) -> Step:
    """logits of 8 images of 224 by 224"""
    model = _pretrained("AutoModelForImageClassification", "microsoft/resnet-50").to(device)
    images = torch.randn(8, 3, 224, 224).to(device)
    return torch.no_grad()(lambda: model(images).logits)


def cnn_step(device: str) -> Step:
    """an AdamW step of 9 convolutions with batch norm, on 16 images of 32 by 32"""
    return networks.cnn().to(device).training()


def transformer_step(device: str) -> Step:
    """an AdamW step of 2 encoder layers of width 512 without dropout, on 8 by 128 tokens"""
    workload = networks.transformer()
    # The devices draw different masks, so the losses could not be compared.
    for module in workload.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
        elif isinstance(module, torch.nn.MultiheadAttention):
            module.dropout = 0
    return workload.to(device).training()


def toy(device: str) -> Step:
    """logits of a tiny CNN, to see quickly whether a peer works"""
    return networks.cnn(width=2, batch=2, size=8).to(device).inference()


DEFAULT_CASES = (distilgpt2, minilm, resnet50, cnn_step, transformer_step)
CASES = {case.__name__: case for case in (*DEFAULT_CASES, toy)}


def build(name: str, device: str) -> Step:
    """With the same weights and inputs on every device."""
    torch.manual_seed(0)
    return CASES[name](device)
