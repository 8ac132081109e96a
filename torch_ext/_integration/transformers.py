"""Trainer and pipelines choose their device, and save generators, from lists of names."""

import functools
import inspect
from pathlib import Path
from typing import Any

import torch

from torch_ext._integration.imports import when_imported
from torch_ext.device import current_device, get_rng_state, set_rng_state

_VERSIONS = (5, 0), (6, 0)


def _train_where_accelerate_does(training_args: Any) -> None:
    """ACCELERATE_TORCH_DEVICE would do as much, but it also overrides `use_cpu=True`."""
    cached = training_args.TrainingArguments._setup_devices
    set_up = cached.func

    @functools.wraps(set_up)
    def set_up_ours(self: Any) -> Any:
        listed = set_up(self)
        chosen = self.distributed_state.device if self.distributed_state else listed
        if chosen.type != "ext":
            return listed
        self._n_gpu = 1  # More would ask for torch.cuda's DataParallel.
        return torch.device("ext", current_device() if chosen.index is None else chosen.index)

    cached.func = set_up_ours
    training_args.is_torch_bf16_gpu_available = lambda: True


def _keep_the_generator_in_checkpoints(trainer: Any) -> None:
    save, load = trainer.Trainer._save_rng_state, trainer.Trainer._load_rng_state

    def file_in(folder: str, args: Any) -> Path:
        rank = f"_{args.process_index}" if args.world_size > 1 else ""
        return Path(folder, f"rng_state{rank}.pth")

    def read(file: Path) -> Any:
        with trainer.safe_globals():
            return torch.load(file, weights_only=True)

    @functools.wraps(save)
    def save_with_ours(self: Any, output_dir: str) -> None:
        save(self, output_dir)
        if self.args.device.type == "ext":
            file = file_in(output_dir, self.args)
            torch.save(read(file) | {"ext": get_rng_state(self.args.device)}, file)

    @functools.wraps(load)
    def load_with_ours(self: Any, checkpoint: str | None) -> None:
        load(self, checkpoint)
        if checkpoint is not None and self.args.device.type == "ext":
            file = file_in(checkpoint, self.args)
            if file.is_file() and (state := read(file).get("ext")) is not None:
                set_rng_state(state, self.args.device)

    trainer.Trainer._save_rng_state = save_with_ours
    trainer.Trainer._load_rng_state = load_with_ours


def _place_pipelines(base: Any) -> None:
    """An index names one of our devices. With no device named, the model stays where it is."""
    initialize = base.Pipeline.__init__
    signature = inspect.signature(initialize)

    @functools.wraps(initialize)
    def initialize_on_ours(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        device, model = call.arguments.get("device"), call.arguments["model"]
        is_ours = model.device.type == "ext"
        if device is None and (device_map := getattr(model, "hf_device_map", None)):
            initialize(*args, **kwargs)
            if isinstance(first := next(iter(device_map.values())), int):
                args[0].device = torch.device("ext", first)
            return
        if device is None and is_ours:
            call.arguments["device"] = model.device
        # Inference works on torch.cuda, so a program that has it keeps it.
        elif isinstance(device, int) and device >= 0 and (is_ours or not torch.cuda.is_available()):
            call.arguments["device"] = torch.device("ext", device)
        initialize(*call.args, **call.kwargs)

    base.Pipeline.__init__ = initialize_on_ours


def apply() -> None:
    when_imported("transformers.training_args", _VERSIONS, _train_where_accelerate_does)
    when_imported("transformers.trainer", _VERSIONS, _keep_the_generator_in_checkpoints)
    when_imported("transformers.pipelines.base", _VERSIONS, _place_pipelines)
