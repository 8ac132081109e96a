# The interpreter that makes .venv, or that gpu-check uses as it is.
PYTHON ?= python3
BIN := .venv/bin
# A compiler that warns of something new needs EXT_WERROR=OFF.
EXT_WERROR ?= ON
# Each commit gets another sample, so that in time every case runs.
ifndef SEED
SEED := $(shell printf %d 0x$$( (git rev-parse --verify --quiet HEAD || echo 0) 2>/dev/null | cut -c -7))
endif
# test/support/plans.py says what each plan takes. Workers share the cores, so their idle threads
# must not spin.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n auto --seed $(SEED)
comma := ,

.PHONY: build demo test test-host test-cuda test-asan test-tsan test-aarch64 test-install test-declarations bench gpu-check lint lint-base format clean

build: .venv/installed
	EXT_WERROR=$(EXT_WERROR) $(BIN)/python setup.py --quiet build_ext --inplace

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	EXT_WERROR=$(EXT_WERROR) $(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: build
	$(BIN)/python -m torch_ext demo

test: test-host test-cuda

test-host: export TORCH_EXT_TARGET = host
test-host: build
	$(PYTEST) --plan host
	TORCH_EXT_JIT=always ATEN_CPU_CAPABILITY=avx2 $(PYTEST) --plan loops
	ATEN_CPU_CAPABILITY=default $(PYTEST) --plan loops

test-cuda: export TORCH_EXT_TARGET = cuda
test-cuda: build
	test/sim/run env $(PYTEST) --plan simulator

# These build a second package in build/, and leave the one in place alone. Python is not built
# with a sanitizer, so the runtime is preloaded, with the C++ library whose `throw` it intercepts.
build_sanitized = EXT_WERROR=OFF EXT_SANITIZE=$(2) $(BIN)/python setup.py --quiet build --build-lib build/$(1)
sanitized = env PYTHONSAFEPATH=1 PYTHONPATH=$(CURDIR)/build/$(1) \
	LD_PRELOAD="$(foreach name,$(1) stdc++,$(shell $(CXX) -print-file-name=lib$(name).so))" \
	$(PYTEST) --capture=sys

# Python frees little at exit, and some tests ask for too much memory on purpose.
test-asan: export ASAN_OPTIONS = detect_leaks=0:allocator_may_return_null=1
test-asan: export UBSAN_OPTIONS = print_stacktrace=1
test-asan: .venv/installed
	$(call build_sanitized,asan,address$(comma)undefined)
	TORCH_EXT_TARGET=host $(call sanitized,asan) --plan asan-host
	TORCH_EXT_TARGET=cuda test/sim/run $(call sanitized,asan) --plan asan-simulator

# It cannot see how PyTorch synchronizes, nor follow as many locks as a fork holds.
test-tsan: export TSAN_OPTIONS = halt_on_error=1:ignore_noninstrumented_modules=1:detect_deadlocks=0:die_after_fork=0
test-tsan: export OMP_NUM_THREADS = 1
test-tsan: .venv/installed
	$(call build_sanitized,tsan,thread)
	TORCH_EXT_TARGET=host $(call sanitized,tsan) --plan tsan
	TORCH_EXT_TARGET=cuda test/sim/run $(call sanitized,tsan) --plan tsan

test-aarch64: build
	$(MAKE) -j$$(nproc) -f test/aarch64/Makefile

test-install: .venv/installed
	scripts/try_installs.sh $(BIN)/python

# The wheels take a gigabyte or two, so CI leaves this out.
NVIDIA ?= build/nvidia/nvidia/cu13
build/nvidia/nvidia/cu13: | .venv/installed
	$(BIN)/python -m pip install --quiet --target build/nvidia "nvidia-cufft>=12,<13" "nvidia-cusolver>=12,<13" \
		$(foreach name,runtime nvrtc crt cccl,"nvidia-cuda-$(name)>=13,<14")

test-declarations: $(NVIDIA) build
	$(CXX) -std=c++20 -fsyntax-only -Icsrc -isystem $(NVIDIA)/include test/cuda/declarations.cpp
	LD_LIBRARY_PATH=$(NVIDIA)/lib $(BIN)/python -c \
		"from torch_ext import _C; print(_C.describe_cublas(), _C.describe_cufft(), _C.describe_cusolver())"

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

lint-base: build
	test/sim/run $(BIN)/python .ci/clang_tidy.py --move-base

format: .venv/installed
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

clean:
	rm -rf build torch_ext/lib torch_ext/_C.*.so
