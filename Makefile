# The interpreter that makes .venv, or that gpu-check uses as it is.
PYTHON ?= python3
BIN := .venv/bin
SEED ?= 0
# Workers share the cores, so their idle threads must not spin.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n auto --seed $(SEED)

# The slow parts run a seeded sample; on the simulator, each new kernel costs a compilation.
# FULL=1 runs everything.
share = $(if $(filter 1,$(FULL)),1,$(1))
# Even one case of each function is too much there, so odd and even seeds take half each.
HALF := $(if $(filter 1,$(FULL)),,--shard $(shell expr $(SEED) % 2 + 1)/2)
comma := ,
tests = $(wildcard $(patsubst %,test/*/test_%.py,$(1)))
# These test the check's Python, which no target changes.
WITHOUT_REPORTS := $(addprefix --ignore ,$(call tests,check_reports check_verdicts testing))
LOOP_TESTS := $(call tests,accuracy chains compare copy elementwise minmax sum ternary unary unsigned)
OPINFO_TESTS := $(call tests,opinfo opinfo_checks opinfo_kinds)
NUMPY_TESTS := $(wildcard test/numpy_api/test_*.py)
OTHER_TESTS := $(addprefix --ignore ,$(OPINFO_TESTS) $(NUMPY_TESTS))
# Each pretrained model is a download, so a sample takes the smallest.
PRETRAINED := $(if $(filter 1,$(FULL)),,-k 'not (test_pretrained and not minilm)')
# These are too large for the simulator, or test what no target changes.
WITHOUT_PROGRAMS := $(addprefix --ignore ,$(call tests,cpu_programs examples pretrained))
# Training compiles hundreds of kernels, so the simulator's sample has inference only.
WITHOUT_TRAINING := $(if $(filter 1,$(FULL)),,-k 'not (test_training.py or test_ecosystem.py or data_parallel or scripted_network)')

.PHONY: build demo test test-host test-cuda test-asan test-tsan test-install bench gpu-check lint format clean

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
	$(PYTEST) $(OTHER_TESTS) $(PRETRAINED) --sample $(call share,0.3)
	$(PYTEST) $(OPINFO_TESTS) --sample $(call share,0.05)
	$(PYTEST) $(NUMPY_TESTS) --sample $(call share,0.15)
	ATEN_CPU_CAPABILITY=avx2 $(PYTEST) $(LOOP_TESTS) --sample $(call share,0.1)
	ATEN_CPU_CAPABILITY=default $(PYTEST) $(LOOP_TESTS) --sample $(call share,0.1)

test-cuda: export TORCH_EXT_TARGET = cuda
test-cuda: build
	test/sim/run env $(PYTEST) test/sim $(call tests,cuda_target kernel_cache fusion memory runtime)
	test/sim/run env $(PYTEST) $(OTHER_TESTS) $(WITHOUT_REPORTS) $(WITHOUT_PROGRAMS) $(WITHOUT_TRAINING) --sample $(call share,0.01) $(HALF)
	test/sim/run env $(PYTEST) $(OPINFO_TESTS) $(NUMPY_TESTS) --sample $(call share,0.005) $(HALF)

# These build a second package in build/, and leave the one in place alone. Python is not built
# with a sanitizer, so the runtime is preloaded, with the C++ library whose `throw` it intercepts.
build_sanitized = EXT_WERROR=OFF EXT_SANITIZE=$(2) $(BIN)/python setup.py --quiet build --build-lib build/$(1)
sanitized = env PYTHONSAFEPATH=1 PYTHONPATH=$(CURDIR)/build/$(1) \
	LD_PRELOAD="$(foreach name,$(1) stdc++,$(shell $(CXX) -print-file-name=lib$(name).so))" \
	$(PYTEST) --capture=sys
# AddressSanitizer holds freed memory back, and ThreadSanitizer cannot see OpenMP's barriers.
ASAN_TESTS := $(WITHOUT_PROGRAMS) -k "not no_more_memory"
TSAN_TESTS := $(call tests,concurrency runtime) -k "not several_threads"

# Python frees little at exit, and some tests ask for too much memory on purpose.
test-asan: export ASAN_OPTIONS = detect_leaks=0:allocator_may_return_null=1
test-asan: export UBSAN_OPTIONS = print_stacktrace=1
test-asan: .venv/installed
	$(call build_sanitized,asan,address$(comma)undefined)
	TORCH_EXT_TARGET=host $(call sanitized,asan) $(ASAN_TESTS) --sample $(call share,0.1)
	TORCH_EXT_TARGET=cuda test/sim/run $(call sanitized,asan) $(ASAN_TESTS) --sample $(call share,0.005)

# It cannot see how PyTorch synchronizes, nor follow as many locks as a fork holds.
test-tsan: export TSAN_OPTIONS = halt_on_error=1:ignore_noninstrumented_modules=1:detect_deadlocks=0:die_after_fork=0
test-tsan: export OMP_NUM_THREADS = 1
test-tsan: .venv/installed
	$(call build_sanitized,tsan,thread)
	TORCH_EXT_TARGET=host $(call sanitized,tsan) $(TSAN_TESTS)
	TORCH_EXT_TARGET=cuda test/sim/run $(call sanitized,tsan) $(TSAN_TESTS)

test-install: .venv/installed
	scripts/try_installs.sh $(BIN)/python

bench: build
	$(BIN)/python -m torch_ext bench $(ARGS)

gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(ARGS)

CXX_FILES = $(shell find csrc examples test -name '*.h' -o -name '*.cpp' -o -name '*.cuh')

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
