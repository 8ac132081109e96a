"""Continues a text with a pretrained language model. Needs the transformers package.

python examples/inference.py "The lighthouse keeper"
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import torch_ext  # noqa: F401


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text, greedily.")
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add at most")
    parser.add_argument("--device", type=torch.device, default="ext")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model).to(options.device)
    prompt = tokenizer(options.prompt, return_tensors="pt").to(options.device)
    tokens = model.generate(
        **prompt,
        do_sample=False,
        max_new_tokens=options.tokens,
        pad_token_id=tokenizer.eos_token_id,
    )
    print(tokenizer.decode(tokens[0]))


if __name__ == "__main__":
    main()
