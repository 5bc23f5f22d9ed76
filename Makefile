BUILD ?= build
CMAKE_FLAGS ?=
CLUSTER_FLAGS ?=
CTEST_FLAGS ?=
BENCH_FLAGS ?=
CHAOS_FLAGS ?=
JOBS ?= $(shell nproc)

# tools/setup puts promtool there.
export PATH := $(PATH):$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/piste/bin

COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
RUN_TOOL = PYTHONPATH=tools python3 -m

# $(call sanitized,FLAGS) is the settings for a run of the tests under those sanitizers. They need
# the system's malloc, and the package tests would link to the library without their runtime.
sanitized = CTEST_FLAGS='-LE package $(CTEST_FLAGS)' \
  CMAKE_FLAGS='-DCMAKE_BUILD_TYPE=Sanitized -DPISTE_MIMALLOC=OFF \
    -DCMAKE_CXX_FLAGS="-O1 -g1 -fno-omit-frame-pointer $(1)" $(CMAKE_FLAGS)'
ASAN = -fsanitize=address,undefined -fno-sanitize-recover=all
# With that macro, protobuf's headers lay out a map field differently from its compiled library.
TSAN = -fsanitize=thread -U__SANITIZE_THREAD__ -DPISTE_THREAD_SANITIZER

.PHONY: build setup setup-build configure deb demo test bench lint format clean
.PHONY: soak chaos asan tsan newest kafka3 simulate fuzz test-slow
# Ninja already uses every core, and two of it must not share a build folder.
.NOTPARALLEL:

build: configure
	$(COMPILE)

setup:
	@tools/setup

setup-build:
	@tools/setup build

# `sudo cmake --install` leaves a list that later installations, as the tests make, cannot replace.
configure:
	@find $(BUILD)/install_manifest.txt ! -writable -execdir mv -f {} {}.earlier \; 2>/dev/null || true
	cmake -S . -B $(BUILD) -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON $(CMAKE_FLAGS)

deb: setup-build configure
	$(COMPILE) --target piste piste_testing piste_command
	rm -f $(BUILD)/piste_*.deb
	cd $(BUILD) && cpack

demo: setup-build configure
	$(COMPILE) --target balances payments
	@$(RUN_TOOL) demo --bin $(BUILD)/bin

test: setup build
	tools/cluster/cluster run $(CLUSTER_FLAGS) -- ctest --test-dir $(BUILD) --parallel $(JOBS) \
	  --output-on-failure --no-tests=error $(CTEST_FLAGS)

chaos: setup configure
	$(COMPILE) --target balances payments
	@$(RUN_TOOL) chaos --bin $(BUILD)/bin $(CHAOS_FLAGS)

soak: setup configure
	$(COMPILE) --target balances payments
	@$(RUN_TOOL) soak --bin $(BUILD)/bin

asan:
	UBSAN_OPTIONS=print_stacktrace=1 $(MAKE) test BUILD=$(BUILD)-$@ $(call sanitized,$(ASAN))

# Stopping in time means abandoning threads on purpose, and the tests time the exit.
tsan: setup
	mkdir -p $(BUILD)-$@
	$(CXX) -O1 -g1 -c tests/c11_threads.cc -o $(BUILD)-$@/c11_threads.o
	LDFLAGS='$(abspath $(BUILD)-$@/c11_threads.o) -lstdc++' \
	TSAN_OPTIONS='halt_on_error=1 report_thread_leaks=0 atexit_sleep_ms=0 suppressions=$(CURDIR)/tests/tsan.supp' \
	  $(MAKE) test BUILD=$(BUILD)-$@ $(call sanitized,$(TSAN))

newest:
	tools/newest $(MAKE) test BUILD=$(BUILD)-$@

kafka3:
	$(MAKE) test CLUSTER_FLAGS='--kafka 3.9.1 $(CLUSTER_FLAGS)'

simulate: setup configure
	$(COMPILE) --target simulator
	$(BUILD)/bin/simulator --seeds 100000

fuzz:
	PISTE_FUZZ_ROUNDS=3000000 $(MAKE) asan CTEST_FLAGS='-R Fuzz --timeout 0 $(CTEST_FLAGS)'

test-slow:
	$(MAKE) test BUILD=$(BUILD)-slow CTEST_FLAGS='-L slow $(CTEST_FLAGS)' \
	  CMAKE_FLAGS='-DPISTE_SLOW_TESTS=ON $(CMAKE_FLAGS)'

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
	rm -rf $(BUILD) $(addprefix $(BUILD)-,asan tsan newest slow)
