"""Fine-tunes a pretrained language model with Trainer and LoRA. Needs transformers and peft.

python examples/finetune.py --save adapter

The import of torch_ext is the only line that is about the device.
"""

import argparse
import tempfile
from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

import torch_ext  # noqa: F401

LOGBOOK = """\
Monday: wind from the west, sea calm, lamp lit at dusk.
Tuesday: wind from the north, sea rough, lamp lit at dusk.
Wednesday: wind from the east, sea calm, lamp lit at noon.
Thursday: wind from the south, sea high, lamp lit at dawn.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Teaches a model some lines of text.")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--text", type=Path, help="a file with one example a line")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--save", metavar="FOLDER", help="keep the adapter here")
    parser.add_argument("--cpu", action="store_true", help="train on the CPU, to compare")
    options = parser.parse_args()

    text = options.text.read_text(encoding="utf-8") if options.text else LOGBOOK
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.eos_token
    lines = [line for line in text.splitlines() if line.strip()]
    if not lines:
        parser.error(f"{options.text} has no text")
    examples = [tokenizer(line, truncation=True, max_length=128) for line in lines]

    set_seed(0)
    lora = LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", lora_alpha=16)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(options.model), lora)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=options.steps,
            learning_rate=2e-3,
            use_cpu=options.cpu,
            save_strategy="no",
            disable_tqdm=True,
        )
        collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
        trainer = Trainer(model, arguments, collator, examples, examples)
        trainer.remove_callback(PrinterCallback)
        print(f"On {arguments.device}, from loss {trainer.evaluate()['eval_loss']:.3f}", flush=True)
        trainer.train()
        print(f"to loss {trainer.evaluate()['eval_loss']:.3f}")
    if options.save:
        model.save_pretrained(options.save)

    prompt = tokenizer(lines[-1].split()[0], return_tensors="pt").to(model.device)
    tokens = model.generate(
        **prompt, do_sample=False, max_new_tokens=13, pad_token_id=tokenizer.eos_token_id
    )
    print(tokenizer.decode(tokens[0]))


if __name__ == "__main__":
    main()
