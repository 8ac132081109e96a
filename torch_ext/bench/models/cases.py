"""What `bench models` measures. Each case takes a device, and returns one call's work on it."""

import enum
from collections.abc import Callable

import torch

from torch_ext.bench.harness.case import Case
from torch_ext.bench.models import networks, pretrained
from torch_ext.bench.models.work import Inference, Step


class Kind(enum.StrEnum):
    # Only these can be exported or compiled.
    INFERENCE = "inference"
    DECODING = "decoding"
    TRAINING = "training"


def toy(device: str) -> Step:
    """logits of a tiny CNN, to see quickly whether a peer works"""
    workload = networks.cnn(width=2, batch=2, size=8)
    return Inference(workload.model, (workload.batch,)).to(device)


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


def lstm_step(device: str) -> Step:
    """an AdamW step of 2 LSTM layers of width 256, on 32 by 64 tokens"""
    return networks.lstm().to(device).training()


_KINDS: dict[Kind, list[Callable[[str], Step]]] = {
    Kind.INFERENCE: [
        toy,
        pretrained.bert_query,
        pretrained.bert_batch,
        pretrained.minilm,
        pretrained.vit,
        pretrained.resnet50,
        pretrained.mobilenet,
        pretrained.whisper_encoder,
        pretrained.smollm_prompt,
    ],
    Kind.DECODING: [pretrained.distilgpt2, pretrained.smollm_decode, pretrained.smollm_decode_bf16],
    Kind.TRAINING: [
        cnn_step,
        pretrained.resnet_step,
        transformer_step,
        lstm_step,
        pretrained.smollm_step,
    ],
}
BUILDERS = {make.__name__: make for makers in _KINDS.values() for make in makers}
CASES = [Case(make.__name__, kind, make.__name__) for kind in Kind for make in _KINDS[kind]]
# It would only skew the means.
TOY = CASES.pop(0)


def is_float32(case: Case) -> bool:
    return not case.name.endswith("_bf16")


def needs_transformers(case: Case) -> bool:
    return BUILDERS[case.name].__module__ == pretrained.__name__
