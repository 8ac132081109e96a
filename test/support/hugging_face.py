"""Small Hugging Face models with random weights, and the ways to run any such model."""

import copy

import torch
from harness import DEVICE

TOKENS = torch.tensor([[3, 9, 4, 1, 7], [0, 0, 5, 2, 8]])


def twins(model_type, kind="AutoModel", **sizes):
    """On CPU and on the device."""
    import transformers  # Late, as it takes seconds in every process that collects the tests.

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **sizes)
    model = getattr(transformers, kind).from_config(config).eval()
    return model, copy.deepcopy(model).to(DEVICE)


def small_gpt2(dropout=0.0):
    sizes = {"vocab_size": 32, "n_embd": 8, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    sizes |= dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    return twins("gpt2", "AutoModelForCausalLM", bos_token_id=0, eos_token_id=0, **sizes)


def small_tokenizer():
    """For the words w0 to w31."""
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(32)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w0")


def greedy_tokens(model):
    tokens = TOKENS.to(model.device)
    options = {"do_sample": False, "min_new_tokens": 4, "max_new_tokens": 4, "pad_token_id": 0}
    return model.generate(tokens, attention_mask=(tokens > 0).long(), **options)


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
