# make        builds the drop-in and the tester, in target/release
# make demo   runs a Fortran ScaLAPACK program without and with the drop-in
# make test   runs all tests
#
# make gpu-check    checks the GPU back ends against the vendors' compilers and headers, which it fetches
# make gpu-bundle   packs a check for a machine that has GPUs, and nothing else
#
# Another MPI:        make MPICC=mpicc.mpich MPIFC=mpifort.mpich MPIEXEC=mpirun.mpich CARGO_TARGET_DIR=target/mpich
# Another ScaLAPACK:  make demo SCALAPACK_LIBS='-L... -lscalapack'

export MPICC ?= mpicc
export MPIFC ?= mpifort
export MPIEXEC ?= mpirun
export SCALAPACK_LIBS
export CARGO_TARGET_DIR ?= target
RANKS ?= 2
N ?= 3000

TARGET = $(abspath $(CARGO_TARGET_DIR))
RELEASE = $(TARGET)/release
DROP_IN = $(RELEASE)/libslate_scalapack_api.so
YIELD = $(if $(findstring mpich,$(shell $(MPICC) -show 2>&1)),$(TARGET)/yield.so)

.PHONY: all demo test lint gpu-check gpu-bundle build-tools scalapack

all: build-tools
	cargo build --locked --release -p slate-scalapack -p slate-tester

demo: scalapack all
	$(MPIFC) -O2 examples/scalapack_demo.f90 -o $(RELEASE)/scalapack_demo $$(scripts/scalapack-libs)
	@echo "ScaLAPACK alone:"
	@scripts/mpirun-here -n $(RANKS) $(RELEASE)/scalapack_demo $(N)
	@echo "The same program with LD_PRELOAD=$(DROP_IN):"
	@scripts/mpirun-here -n $(RANKS) env LD_PRELOAD=$(DROP_IN) SLATE_SCALAPACK_VERBOSE=1 $(RELEASE)/scalapack_demo $(N)

test: scalapack build-tools $(YIELD)
	MPIEXEC_PRELOAD=$(YIELD) cargo test --locked --workspace $(CARGO_FLAGS)

$(TARGET)/yield.so: tests/kit/yield.c | build-tools
	$(CC) -O2 -shared -fPIC $< -o $@ -ldl

lint: build-tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --workspace --no-deps

gpu-check: build-tools
	cargo build --locked -p slate-gpu --example vendor_check
	scripts/gpu-check $(CARGO_TARGET_DIR)/debug/examples/vendor_check $(CARGO_TARGET_DIR)/vendors

gpu-bundle: all
	scripts/gpu-bundle $(RELEASE) $(CARGO_TARGET_DIR)/vendors

# Cargo does not notice that MPICC has come to mean another MPI.
build-tools:
	@scripts/require build
	@mkdir -p $(CARGO_TARGET_DIR); stamp=$(CARGO_TARGET_DIR)/mpi.txt; mpi=$$($(MPICC) -show 2>&1); \
	if [ -f $$stamp ] && [ "$$mpi" != "$$(cat $$stamp)" ]; then \
	    cargo clean -p mpi-sys && cargo clean --release -p mpi-sys; \
	fi; printf '%s\n' "$$mpi" > $$stamp

scalapack:
	@scripts/require build scalapack
