"""python -m torch_ext coverage."""

import pytest
import torch

from torch_ext import coverage, opinfo

LIBRARY = torch.library.Library("uncovered", "DEF")
LIBRARY.impl(LIBRARY.define("norm(Tensor x) -> Tensor"), torch.norm, "CPU")


def test_tells_native_entries_from_the_others(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(opinfo.ENTRIES["linalg.det"], "op", torch.ops.uncovered.norm)
    page = tmp_path / "coverage.md"
    assert coverage.main(["Bitwise_Not", "linalg.det", "linalg.inv", "--write", str(page)]) == 1
    rows = [line.replace(" ", "") for line in capsys.readouterr().out.splitlines()]
    assert rows[2:4] == ["|math|1of1|1of1|9|0|0|0|", "|rest|0of2|1of2|0|4|4|0|"]
    assert "| bool to int64 | - | - | - | `bitwise_not` |" in page.read_text()
    assert "| - | float32 to complex128 | - | - | `linalg.inv` |" in page.read_text()
    assert "| - | - | all | - | `linalg.det` |" in page.read_text()


def test_a_librarys_kernel_is_not_counted_as_native():
    assert coverage.outcome_of("mm", torch.int32) == coverage.Outcome.NATIVE
    assert coverage.outcome_of("mm", torch.complex64) == coverage.Outcome.LIBRARY
    assert coverage.outcome_of("nn.functional.avg_pool1d", torch.float32) == coverage.Outcome.NATIVE
    on_gpu = torch.ext.target() == "cuda"
    assert (coverage.outcome_of("mm", torch.float32) == coverage.Outcome.LIBRARY) == on_gpu


def test_an_entry_that_raises_only_on_the_device_fails(monkeypatch, capsys):
    def broken(x):
        if not x.is_cpu and x.dtype in (torch.int8, torch.uint32):
            raise RuntimeError("broken")
        return ~x

    monkeypatch.setattr(opinfo.ENTRIES["bitwise_not"], "op", broken)
    assert coverage.main(["bitwise_not"]) == 1
    assert "| - | uint32, int8 | `bitwise_not` |" in capsys.readouterr().out


def test_an_unknown_entry_is_named(capsys):
    with pytest.raises(SystemExit):
        coverage.main(["cumsun"])
    assert "matches 'cumsun'" in capsys.readouterr().err


def test_the_page_replaces_only_an_earlier_one(tmp_path):
    page = tmp_path / "coverage.md"
    for _ in range(2):
        assert coverage.main(["bitwise_not", "--write", str(page)]) == 0
    page.write_text("# Notes\n")
    with pytest.raises(SystemExit):
        coverage.main(["bitwise_not", "--write", str(page)])
    assert page.read_text() == "# Notes\n"
