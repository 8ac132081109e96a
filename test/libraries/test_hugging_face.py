"""transformers, Accelerate, PEFT and safetensors, with no setting."""

import copy
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from forked import result_of
from harness import DEVICE, Match, assert_same_values, cases
from hugging_face import TOKENS, greedy_tokens, small_gpt2, small_tokenizer, twins
from processes import TWO_DEVICES

pytestmark = [pytest.mark.network, pytest.mark.training]

FIRST = torch.device(DEVICE, 0)


def train(model, folder, resume=None, **options):
    import transformers

    rows = torch.randint(32, (8, 6), generator=torch.Generator().manual_seed(0))
    options |= {"per_device_train_batch_size": 2, "logging_steps": 1, "save_steps": 2}
    arguments = transformers.TrainingArguments(folder, max_steps=4, learning_rate=0.01, **options)
    examples = [{"input_ids": row, "labels": row} for row in rows]
    trainer = transformers.Trainer(model, arguments, train_dataset=examples)
    trainer.train(resume)
    return [step["loss"] for step in trainer.state.log_history if "loss" in step]


def test_trainer_takes_the_device_and_gives_cpus_losses(tmp_path):
    reference, model = small_gpt2()[0], small_gpt2()[0]
    expected = train(reference, tmp_path, use_cpu=True)
    assert train(model, tmp_path) == pytest.approx(expected, rel=1e-5)
    assert (reference.device.type, model.device) == ("cpu", FIRST)


def test_trainer_in_bfloat16(tmp_path):
    reference, model = small_gpt2()
    dtypes = set()
    model.lm_head.register_forward_hook(lambda layer, inputs, output: dtypes.add(output.dtype))
    expected = train(reference, tmp_path, use_cpu=True, bf16=True)
    assert train(model, tmp_path, bf16=True) == pytest.approx(expected, rel=1.6e-2)
    assert dtypes == {torch.bfloat16}


def test_a_resumed_run_with_dropout_equals_an_unbroken_one(tmp_path):
    unbroken, resumed = small_gpt2(dropout=0.3)
    losses = train(unbroken, tmp_path)
    assert train(resumed, tmp_path / "again", resume=str(tmp_path / "checkpoint-2")) == losses
    for actual, expected in zip(resumed.parameters(), unbroken.parameters(), strict=True):
        assert_same_values(actual.detach(), expected.detach())


@pytest.mark.slow
def test_launched_processes_train_together():
    code = """
        import accelerate
        accelerator = accelerate.Accelerator()
        model = accelerator.prepare(torch.nn.Linear(1, 1))
        x = torch.full((1,), 1.0 + accelerator.process_index, device=accelerator.device)
        accelerator.backward(model(x).sum())
        result = str(x.device), next(model.parameters()).grad.item(), accelerator.gather(x).tolist()
        accelerator.end_training()
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": probe.getsockname()[1]}
    variables = {"WORLD_SIZE": 2, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1}
    variables |= meeting | TWO_DEVICES
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda i: result_of(code, RANK=i, LOCAL_RANK=i, **variables), (0, 1))
    assert list(results) == [("ext:0", 1.5, [1, 2]), ("ext:1", 1.5, [1, 2])]


def test_from_pretrained(tmp_path):
    reference, _ = small_gpt2()
    reference.save_pretrained(tmp_path)
    load = type(reference).from_pretrained
    models = [load(tmp_path, device_map=place) for place in (DEVICE, "auto", 0)]
    with torch.device(DEVICE):
        models.append(load(tmp_path))
    for model in models:
        assert model.device == FIRST
        assert_same_values(greedy_tokens(model), greedy_tokens(reference))


def test_the_hosts_memory_is_counted_once():
    from accelerate.utils import get_max_memory

    assert ("cpu" in get_max_memory()) == (torch.ext.target() == "cuda")
    assert get_max_memory({0: 1, "cpu": 2}) == {0: 1, "cpu": 2}


def test_an_adapter_loads_where_its_model_is(tmp_path):
    import peft

    bases = small_gpt2()
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True)
    tuned = peft.get_peft_model(copy.deepcopy(bases[0]), config)
    tuned.save_pretrained(tmp_path)
    for base, kind in zip(bases, ("cpu", DEVICE), strict=True):
        model = peft.PeftModel.from_pretrained(base, tmp_path)
        assert {x.device.type for x in model.parameters()} == {kind}
        assert_same_values(greedy_tokens(model), greedy_tokens(tuned))


@cases("device", [DEVICE, "ext:0", FIRST])
def test_safetensors_load_onto_the_device(tmp_path, device):
    import safetensors.torch

    x, path = torch.randn(4, 3), tmp_path / "x.safetensors"
    safetensors.torch.save_file({"x": x}, path)
    with safetensors.safe_open(path, "pt", device=device) as file:
        assert isinstance(file, safetensors.safe_open) and file.keys() == ["x"]
        loaded = [file.get_tensor("x"), file.get_slice("x")[:4]]
    for tensor in [*loaded, safetensors.torch.load_file(path, device=device)["x"]]:
        assert tensor.device == FIRST
        assert_same_values(tensor, x)
    with pytest.raises(safetensors.SafetensorError, match="extra is invalid"):
        safetensors.torch.load_file(path, device="extra")


def test_an_expert_model():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_local_experts": 4, "vocab_size": 32}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    models = twins("mixtral", "AutoModelForCausalLM", initializer_range=0.2, **sizes)
    assert_same_values(*map(greedy_tokens, reversed(models)))
    for model in models:
        model(tokens := TOKENS.to(model.device), labels=tokens).loss.backward()
    for expected, actual in zip(*(model.parameters() for model in models), strict=True):
        assert_same_values(actual.grad, expected.grad, Match.CLOSE)


@pytest.mark.skipif(torch.cuda.is_available(), reason="an index stays torch.cuda's")
def test_pipelines():
    import transformers

    def run(model, **place):
        pipe = transformers.pipeline("text-generation", model, tokenizer=small_tokenizer(), **place)
        return pipe.device.type, pipe("w3 w9", max_new_tokens=4, do_sample=False)

    reference, model = small_gpt2()
    kind, text = run(reference)
    assert kind == "cpu"
    assert run(model) == run(reference, device=0) == (DEVICE, text)
