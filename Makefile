# The interpreter that makes .venv, or that gpu-check uses as it is.
PYTHON ?= python3
BIN := .venv/bin
SEED ?= 0
# Workers share the cores, so their idle threads must not spin.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n auto --seed $(SEED)

# The slow parts run a seeded sample; on the simulator, each new kernel costs a compilation.
# FULL=1 runs everything.
share = $(if $(filter 1,$(FULL)),1,$(1))
tests = $(patsubst %,test/test_%.py,$(1))
# These test the check's Python, which no target changes.
WITHOUT_REPORTS := $(addprefix --ignore ,$(call tests,check_reports check_verdicts testing))
LOOP_TESTS := $(call tests,accuracy compare copy elementwise minmax sum ternary unary unsigned)
OPINFO_TESTS := $(call tests,opinfo opinfo_checks opinfo_kinds)
NUMPY_TESTS := $(wildcard test/test_numpy_*.py)
OTHER_TESTS := $(addprefix --ignore ,$(OPINFO_TESTS) $(NUMPY_TESTS))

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

test-host: export TORCH_EXT_TARGET = host
test-host: build
	$(PYTEST) $(OTHER_TESTS) --sample $(call share,0.5)
	$(PYTEST) $(OPINFO_TESTS) --sample $(call share,0.08)
	$(PYTEST) $(NUMPY_TESTS) --sample $(call share,0.25)
	ATEN_CPU_CAPABILITY=avx2 $(PYTEST) $(LOOP_TESTS) --sample $(call share,0.1)
	ATEN_CPU_CAPABILITY=default $(PYTEST) $(LOOP_TESTS) --sample $(call share,0.1)

test-cuda: export TORCH_EXT_TARGET = cuda
test-cuda: build
	test/sim/run env $(PYTEST) test/sim $(call tests,fusion memory runtime)
	test/sim/run env $(PYTEST) $(OTHER_TESTS) $(WITHOUT_REPORTS) --sample $(call share,0.01)
	test/sim/run env $(PYTEST) $(OPINFO_TESTS) $(NUMPY_TESTS) --sample $(call share,0.005)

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
