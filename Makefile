BUILD ?= build
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
JOBS ?= $(shell nproc)

COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
RUN_TOOL = PYTHONPATH=tools python3 -m

.PHONY: build setup configure demo test bench lint format clean
# Ninja already uses every core, and two of it must not share a build folder.
.NOTPARALLEL:

build: configure
	$(COMPILE)

setup:
	@tools/setup

configure:
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON $(CMAKE_FLAGS)

demo: setup configure
	$(COMPILE) --target balances payments
	@$(RUN_TOOL) demo --bin $(BUILD)/bin

test: setup build
	tools/cluster/cluster run -- ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

bench: setup configure
	$(COMPILE) --target bench_programs
	$(RUN_TOOL) bench --bin $(BUILD)/bin $(BENCH_FLAGS)

# clang-tidy needs the headers that the build generates.
lint: setup build
	@tools/setup lint
	@BUILD=$(BUILD) tools/lint

format:
	@tools/setup lint
	@tools/lint format

clean:
	rm -rf $(BUILD)
