# The interpreter that makes .venv, or that gpu-check uses as it is.
PYTHON ?= python3
BIN := .venv/bin
# Workers share the cores, so their idle threads must not spin.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n auto

# On the simulator every new kernel costs a compilation, so it runs a seeded sample. FULL=1 runs all.
SEED ?= 0
SAMPLE := $(if $(filter 1,$(FULL)),1,0.05)

.PHONY: build demo test test-host test-cuda bench gpu-check lint format clean

build: .venv/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: build
	$(BIN)/python -m torch_ext demo

test: test-host test-cuda

test-host: build
	TORCH_EXT_TARGET=host $(PYTEST) --seed $(SEED)
	TORCH_EXT_TARGET=host ATEN_CPU_CAPABILITY=avx2 $(PYTEST) --seed $(SEED) --sample $(SAMPLE)
	TORCH_EXT_TARGET=host ATEN_CPU_CAPABILITY=default $(PYTEST) --seed $(SEED) --sample $(SAMPLE)

test-cuda: build
	TORCH_EXT_TARGET=cuda test/sim/run env $(PYTEST) test/sim
	TORCH_EXT_TARGET=cuda test/sim/run env $(PYTEST) --seed $(SEED) --sample $(SAMPLE)

bench: build
	$(BIN)/python -m torch_ext bench $(ARGS)

gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(ARGS)

CXX_FILES = $(shell find csrc test -name '*.h' -o -name '*.cpp' -o -name '*.cuh')

lint: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	test/sim/run $(BIN)/python .ci/clang_tidy.py

format: .venv/installed
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf build torch_ext/lib torch_ext/_C.*.so
