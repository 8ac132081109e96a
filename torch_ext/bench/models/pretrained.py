"""Work on Hugging Face's models. Each function takes a device, and its docstring is printed."""

import importlib
import inspect
from typing import Any

import torch

from torch_ext.bench.models.work import Applied, Inference, Step, training

_PROMPT = "The lighthouse keeper climbed the stairs for the last time, and at the top he found"
_BERT = "google-bert/bert-base-uncased"
_SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _transformers() -> Any:
    return importlib.import_module("transformers")


def _load(kind: str, name: str, dtype: torch.dtype = torch.float32) -> Any:
    model = getattr(_transformers(), kind).from_pretrained(name, dtype=dtype)
    # Loading may draw random numbers, and the inputs must not depend on how many.
    torch.manual_seed(0)
    return model


def _tokens(*shape: int) -> torch.Tensor:
    return torch.randint(1000, 30000, shape)


def _first_output(model: Any, *inputs: torch.Tensor) -> Inference:
    return Inference(Applied(model, lambda model, *inputs: model(*inputs)[0]), inputs)


def empty_cache_for(model: Any) -> dict[str, Any]:
    """As a keyword argument, whose name differs between the releases of transformers 5."""
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    return {name: _transformers().DynamicCache(config=model.config)}


def bert_query(device: str) -> Step:
    """BERT base: one query of 12 tokens"""
    model = _load("AutoModel", _BERT)
    return _first_output(model, _tokens(1, 12)).to(device)


def bert_batch(device: str) -> Step:
    """BERT base: 8 texts, padded to 128 tokens"""
    model = _load("AutoModel", _BERT)
    mask = (torch.arange(128) < torch.arange(72, 129, 8).unsqueeze(1)).long()
    return _first_output(model, _tokens(8, 128), mask).to(device)


def minilm(device: str) -> Step:
    """all-MiniLM-L6-v2: embeddings of 32 sentences, padded to 64 tokens"""

    def embed(model: Any, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = model(tokens, attention_mask=mask).last_hidden_state
        mean = (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
        return torch.nn.functional.normalize(mean)

    model = _load("AutoModel", "sentence-transformers/all-MiniLM-L6-v2")
    mask = (torch.arange(64) < torch.arange(33, 65).unsqueeze(1)).long()
    return Inference(Applied(model, embed), (_tokens(32, 64), mask)).to(device)


def vit(device: str) -> Step:
    """ViT base: logits of 2 images of 224 by 224"""
    model = _load("AutoModelForImageClassification", "google/vit-base-patch16-224")
    return _first_output(model, torch.randn(2, 3, 224, 224)).to(device)


def resnet50(device: str) -> Step:
    """ResNet-50: logits of 8 images of 224 by 224"""
    model = _load("AutoModelForImageClassification", "microsoft/resnet-50")
    return _first_output(model, torch.randn(8, 3, 224, 224)).to(device)


def mobilenet(device: str) -> Step:
    """MobileNetV2 with random weights: logits of 8 images of 224 by 224"""
    config = _transformers().MobileNetV2Config(num_labels=1001)
    model = _transformers().MobileNetV2ForImageClassification(config)
    # With the initial statistics, values would shrink from layer to layer into slow subnormals.
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 96, 96)], model)
    return _first_output(model, torch.randn(8, 3, 224, 224)).to(device)


def whisper_encoder(device: str) -> Step:
    """Whisper tiny's encoder: 30 seconds of sound"""
    model = _load("AutoModel", "openai/whisper-tiny").encoder
    return _first_output(model, torch.randn(1, 80, 3000) / 2).to(device)


def smollm_prompt(device: str) -> Step:
    """SmolLM2 135M: the logits after a prompt of 256 tokens"""

    def last_logits(model: Any, tokens: torch.Tensor) -> Any:
        return model(tokens, use_cache=False, logits_to_keep=1).logits

    model = _load("AutoModelForCausalLM", _SMOLLM)
    return Inference(Applied(model, last_logits), (_tokens(1, 256),)).to(device)


def smollm_decode(device: str, dtype: torch.dtype = torch.float32) -> Step:
    """SmolLM2 135M: 16 tokens one by one; the cache starts at 32 and grows from call to call"""
    model = _load("AutoModelForCausalLM", _SMOLLM, dtype).to(device)
    cache = empty_cache_for(model)
    with torch.no_grad():
        model(_tokens(1, 32).to(device), logits_to_keep=1, **cache)
    # The tokens are given, since a near tie would send two devices different ways.
    tokens = _tokens(16, 1, 1).to(device).unbind()

    @torch.no_grad()
    def decode() -> torch.Tensor:
        for token in tokens:
            logits: torch.Tensor = model(token, **cache).logits
            logits.argmax().item()
        return logits

    return decode


def smollm_decode_bf16(device: str) -> Step:
    """as smollm_decode, in bfloat16"""
    return smollm_decode(device, torch.bfloat16)


def distilgpt2(device: str) -> Step:
    """DistilGPT2: `generate` of 32 greedy tokens after one prompt"""
    name = "distilbert/distilgpt2"
    model = _load("AutoModelForCausalLM", name).to(device)
    tokenizer = _transformers().AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(_PROMPT, return_tensors="pt").to(device)
    return lambda: model.generate(
        **prompt,
        do_sample=False,
        min_new_tokens=32,
        max_new_tokens=32,
        pad_token_id=model.config.eos_token_id,
    )


def resnet_step(device: str) -> Step:
    """ResNet-50: an SGD step on 4 images of 224 by 224"""
    model = _load("AutoModelForImageClassification", "microsoft/resnet-50").train().to(device)
    images, labels = torch.randn(4, 3, 224, 224).to(device), torch.arange(4).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)
    return training(optimizer, lambda: model(images, labels=labels).loss)


def smollm_step(device: str) -> Step:
    """SmolLM2 135M: an AdamW step on 2 by 128 tokens"""
    model = _load("AutoModelForCausalLM", _SMOLLM).train().to(device)
    tokens = _tokens(2, 128).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    return training(optimizer, lambda: model(tokens, labels=tokens, use_cache=False).loss)
