"""Threads, streams, signals, forks and the end of the process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from forked import result_of
from harness import DEVICE, assert_same_values, cases
from processes import ON_SIMULATOR, run_python

pytestmark = pytest.mark.threads

THREADS = 8
# Threads interleave anew in each round, and on a GPU each new mixture may be a new kernel.
ROUNDS = 3 if ON_SIMULATOR else 100


def on_threads(work):
    start = threading.Barrier(THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda number: (start.wait(), work(number))[1], range(THREADS)))


def test_threads_accumulate_gradients_and_updates_in_shared_tensors():
    weight = torch.arange(64.0).view(8, 8).to(DEVICE).requires_grad_()
    counter = torch.zeros(100).to(DEVICE)

    def work(number):
        x = torch.full((4, 8), float(number)).to(DEVICE)
        for _ in range(ROUNDS):
            loss = (x @ weight * 2).sum()
            loss.backward()
            counter.add_(1)
            assert loss.item() == 8 * number * 2016

    on_threads(work)
    assert_same_values(weight.grad, torch.full((8, 8), 8.0 * ROUNDS * sum(range(THREADS))))
    assert_same_values(counter, torch.full((100,), float(THREADS * ROUNDS)))


def test_threads_read_one_pending_tensor_on_streams_of_their_own():
    shared = (torch.arange(500.0).to(DEVICE) * 2).requires_grad_()

    def work(number):
        stream = torch.ext.Stream()
        stream.wait_stream(torch.ext.default_stream())
        with torch.ext.stream(stream):
            own = shared.detach().requires_grad_()
            for _ in range(ROUNDS):
                (own * own * number).sum().backward()
                torch.ext.empty_cache()
            return own.grad.cpu()

    for number, gradient in enumerate(on_threads(work)):
        assert_same_values(gradient, torch.arange(500.0) * 4 * number * ROUNDS)


def test_tensors_die_on_other_threads_while_windows_flush():
    slots = [torch.ones(256, device=DEVICE) for _ in range(THREADS)]

    def work(number):
        for turn in range(ROUNDS):
            slots[(number + turn) % THREADS] = slots[number].abs()
            assert slots[turn % THREADS].sum().item() == 256

    on_threads(work)


def test_events_order_a_pipeline_of_streams():
    streams = [torch.ext.Stream(priority=-(number % 2)) for number in range(3)]
    value = torch.zeros(1000).to(DEVICE)
    done = torch.ext.current_stream().record_event()
    for step in range(30):
        with torch.ext.stream(streams[step % 3]):
            done.wait()
            value = value + 1
            done = torch.ext.current_stream().record_event()
            # It would overwrite the last value, if that block were reused too soon.
            torch.full((1000,), -1.0, device=DEVICE).cpu()
    done.wait()
    assert_same_values(value, torch.full((1000,), 30.0))


def test_ctrl_c_ends_a_loop_and_loses_no_step():
    code = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, steps = torch.zeros(1000, dtype=torch.int64).ext(), 0
        try:
            while True:
                x.add_(1)
                steps += 1
                if steps % 2 == 0:
                    x.cpu()
                if steps == 10:
                    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        except KeyboardInterrupt:
            result = set((x.cpu() - steps).tolist())
    """
    assert result_of(code) in ({0}, {1})


@pytest.mark.slow
def test_a_process_ends_quietly_with_work_pending():
    code = """
        x = torch.ones(1000).ext().requires_grad_()
        (x * x).sum().backward()
        with torch.ext.stream(torch.ext.Stream()):
            queued = x.grad.to("cpu", non_blocking=True)
            event = torch.ext.current_stream().record_event()
        pending, bad = x.detach() * 2, x.detach()[torch.tensor([1000]).ext()]
        raise SystemExit(7)
    """
    process = run_python(code)
    assert (process.returncode, process.stderr) == (7, "")


@pytest.mark.slow
@cases("ending", ["pass", "os.fork() and os.wait()", "torch.inference_mode().__enter__()"])
def test_a_process_ends_quietly_right_after_a_backward_pass(ending):
    # On one core and with Python's lock held, autograd's thread is the last to let go of the pass.
    code = f"""
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        sys.setswitchinterval(100)
        x = torch.ones(4).ext().requires_grad_()
        (x * x).sum().backward()
        {ending}
    """
    process = run_python(code)
    assert (process.returncode, process.stderr) == (0, "")


FORKS = """
    import os, signal, threading

    def child_says(function):
        reader, writer = os.pipe()
        if os.fork() == 0:
            signal.alarm(60)
            try:
                answer = function()
            except RuntimeError as error:
                answer = error
            os.write(writer, str(answer).encode())
            os._exit(0)
        os.close(writer)
        os.wait()
        with open(reader) as answer:
            return answer.read() or "no answer"
"""
REFUSAL = (
    "The GPU cannot be used in a process that was forked after its parent had used it. "
    "Start processes with the 'spawn' method."
)


def in_child(value):
    return REFUSAL if torch.ext.target() == "cuda" else str(value)


@pytest.mark.openmp
def test_a_child_computes_after_its_parent_has_used_several_threads():
    code = """
    torch.set_num_threads(2)
    x = torch.ones(1 << 18).ext()
    before = (x + 1).sum().item()
    pending = x * 3
    result = before, child_says(lambda: pending.sum().item()), pending.sum().item()
    """
    assert result_of(FORKS + code) == (2 << 18, in_child(3.0 * 2**18), 3 << 18)


@cases(
    "busy_with",
    {
        "kernels": "(x + 1).sum().item()",
        "memory": "x.cpu().pin_memory().ext(), torch.ext.empty_cache()",
    },
)
def test_a_fork_beside_a_busy_thread_never_hangs(busy_with):
    code = f"""
    torch.set_num_threads(1)
    x, is_over = torch.ones(1 << 18).ext(), False
    held = [x.clone(), torch.ones(9).pin_memory(), torch.ext.current_stream().record_event()]

    def keep_busy():
        while not is_over:
            {busy_with}

    def as_a_data_loaders_worker():
        held.clear()
        torch.manual_seed(0)
        return (x[:4] * 2).sum().item()

    {busy_with}  # An operator's first call takes locks of the C library that fork ignores.
    thread = threading.Thread(target=keep_busy)
    thread.start()
    result = {{child_says(as_a_data_loaders_worker) for _ in range(10)}}
    is_over = True
    thread.join()
    """
    assert result_of(FORKS + code) == {in_child(8.0)}


def test_only_a_gpu_has_its_own_thread_for_backward_passes():
    threads = []
    x = torch.ones(3, device=DEVICE, requires_grad=True)
    x.register_hook(lambda _: threads.append(threading.current_thread()))
    (x * x).sum().backward()
    assert (threads == [threading.current_thread()]) == (torch.ext.target() == "host")
    assert torch.autograd.is_multithreading_enabled()
