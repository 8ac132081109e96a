"""When libraries are adapted, and that scripts for the CPU do not notice."""

import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader

import pytest
from harness import cases
from processes import output_of

from torch_ext._integration import imports

pytestmark = pytest.mark.target_independent

LIBRARIES = "accelerate kernels lightning peft safetensors torchvision transformers".split()

# One process, as importing them takes most of the time.
LIBRARIES_FIRST = """
    import contextlib, io, os
    import lightning, peft, torch, transformers
    from safetensors import safe_open
    from transformers import Trainer, TrainingArguments, pipeline

    os.chdir(FOLDER)
    tokens = torch.arange(12).view(2, 6)

    def script(**place):
        transformers.set_seed(0)
        config = transformers.GPT2Config(vocab_size=12, n_embd=8, n_layer=1, n_head=2)
        transformers.GPT2LMHeadModel(config).save_pretrained("base")
        base = lambda: transformers.GPT2LMHeadModel.from_pretrained("base")
        model = peft.get_peft_model(base(), peft.LoraConfig(task_type="CAUSAL_LM"))
        examples = [{"input_ids": row, "labels": row} for row in tokens]
        arguments = TrainingArguments("run", max_steps=2, **place)
        with contextlib.redirect_stdout(io.StringIO()):
            loss = Trainer(model, arguments, train_dataset=examples).train().training_loss
        loaded = peft.PeftModel.from_pretrained(base(), "run/checkpoint-2")
        return model.device.type, loss, loaded(tokens).logits.tolist()

    before = script(use_cpu=True)
    import torch_ext
    print(script(use_cpu=True) == before, torch.ext.is_initialized(), script()[0])
    with safe_open("base/model.safetensors", "pt", "ext") as file:
        print(file.get_tensor(file.keys()[0]).device)
    print(lightning.Fabric(accelerator="ext").device)
    print(lightning.Fabric(devices=1).device)
"""


@pytest.mark.slow
@pytest.mark.network
def test_libraries_may_come_first_and_cpu_scripts_keep_their_bits(tmp_path):
    output = output_of(LIBRARIES_FIRST, imports=f"FOLDER = {str(tmp_path)!r}\n")
    assert output.split() == ["True", "False", "ext", "ext:0", "ext:0", "cpu"]


@pytest.mark.slow
def test_our_import_imports_none_of_them():
    assert output_of(f"import sys; print(sys.modules.keys() & {LIBRARIES})") == "set()"


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Makes a module of that version, and gives its name."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "_waiting", {})

    def make(version):
        (tmp_path / "some_library.py").write_text(f"__version__ = {version!r}")
        return "some_library"

    yield make
    sys.modules.pop("some_library", None)


@cases(
    "version, is_known",
    [("1.2", True), ("1.30.dev0", True), ("1.1.9", False), ("2.0rc1", False), (None, False)],
)
def test_only_known_versions_are_adapted(library, version, is_known):
    name, adapted = library(version), []
    imports.when_imported(name, ((1, 2), (2, 0)), adapted.append)
    assert importlib.util.find_spec(name).loader.get_source(name) and not adapted
    module = importlib.import_module(name)
    assert adapted == [module] * is_known
    assert type(module.__loader__) is type(module.__spec__.loader) is SourceFileLoader


def test_a_library_that_has_changed_is_still_imported(library):
    imports.when_imported(name := library("1.5"), ((1, 2), (2, 0)), lambda module: module._gone)
    with pytest.warns(UserWarning, match=r"some_library 1\.5 may not work .* '_gone'"):
        assert importlib.import_module(name).__version__ == "1.5"


def test_a_module_that_is_run_by_hand_is_left_alone(library):
    name, adapted = library("1.5"), []
    imports.when_imported(name, ((1, 2), (2, 0)), adapted.append)
    spec = importlib.util.find_spec(name)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert (module.__version__, adapted) == ("1.5", [])
