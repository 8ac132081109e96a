# Builds digests.cpp for aarch64 and for this x86-64 machine, and compares what they print.
OUT := build/aarch64
SITE := $(shell .venv/bin/python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
WHEELS := $(OUT)/wheels
FLAGS := -std=c++20 -O2 -Wall -Werror -ffp-contract=off -fopenmp-simd -fno-math-errno -fno-trapping-math -Icsrc -MMD
SOURCES := test/aarch64/digests.cpp \
	$(filter-out %/parallel.cpp,$(wildcard $(addprefix csrc/targets/host/,simd/*.cpp jit/*.cpp tiles/*.cpp))) \
	$(addprefix csrc/targets/,ir/key.cpp ir/layout.cpp ir/tables.cpp support/forks.cpp support/settings.cpp support/shared_library.cpp)
OBJECTS := $(SOURCES:%.cpp=$(OUT)/%.o)

.PHONY: compare
compare: $(OUT)/digests $(OUT)/native
	LD_LIBRARY_PATH=torch_ext/lib:$(SITE)/torch/lib ATEN_CPU_CAPABILITY=avx2 $(OUT)/native > $(OUT)/expected.txt
	LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib qemu-aarch64 -L /usr/aarch64-linux-gnu $(OUT)/digests > $(OUT)/found.txt
	diff $(OUT)/expected.txt $(OUT)/found.txt
	@echo "$$(wc -l < $(OUT)/found.txt) digests agree; $$(tail -n 1 $(OUT)/found.txt)"

# Only c10 is needed of PyTorch, and later wheels for aarch64 bring CUDA along.
$(WHEELS):
	.venv/bin/python -m pip install --quiet --no-deps --only-binary :all: --target $@ \
		--platform manylinux_2_28_aarch64 torch==2.9.1 "llvmlite>=0.45,<0.51"

$(OUT)/%.o: %.cpp | $(WHEELS)
	@mkdir -p $(@D)
	aarch64-linux-gnu-g++ $(FLAGS) -Wno-psabi -Wno-maybe-uninitialized -DEXT_ISA=baseline -isystem $(WHEELS)/torch/include -c $< -o $@

$(OUT)/digests: $(OBJECTS)
	aarch64-linux-gnu-g++ $^ -fopenmp -L$(WHEELS)/torch/lib -lc10 -Wl,-rpath,$(abspath $(WHEELS))/torch/lib -o $@

$(OUT)/native: test/aarch64/digests.cpp torch_ext/lib/libtorch_ext.so | $(WHEELS)
	$(CXX) $(FLAGS) -isystem $(SITE)/torch/include $^ -L$(SITE)/torch/lib -lc10 -Wl,-rpath-link,$(SITE)/torch/lib -o $@

-include $(OBJECTS:.o=.d)
