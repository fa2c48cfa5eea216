# make           builds the libraries and the tester, in target/release
# make demo      runs a Fortran ScaLAPACK program without and with the drop-in
# make test      runs all tests
# make install   puts those, their headers, and files for pkg-config and CMake under PREFIX
# make dist      packs the same files, built for glibc 2.28
# make wheel     builds the Python package for glibc 2.28, in dist/
# make bench     times the drop-in beside its peers, for docs/performance.md. BENCH=--help lists the options.
#
# make arm-check    builds for aarch64, and runs the kernels' tests under qemu
# make gpu-check    checks the GPU back ends against the vendors' compilers and headers, which it fetches, and runs
#                   the slow GPU tests, such as those under ThreadSanitizer
# make gpu-bundle   packs a check for a machine that has GPUs, and nothing else
#
# docs/install.md has the variables, which choose another MPI or ScaLAPACK.

# Under a PrgEnv, cc would link Cray's MPI and LibSci into everything. ftn is meant to.
ifdef PE_ENV
export CC = gcc
export CARGO_TARGET_$(shell uname -m | tr a-z A-Z)_UNKNOWN_LINUX_GNU_LINKER ?= gcc
export MPIFC ?= ftn
export MPIEXEC ?= srun
ROCM_CLANG = $(firstword $(wildcard $(addsuffix /libclang.so*,$(ROCM_PATH)/llvm/lib /opt/rocm*/llvm/lib)))
ifneq ($(ROCM_CLANG),)
export LIBCLANG_PATH ?= $(dir $(ROCM_CLANG))
endif
endif

export MPICC ?= mpicc
export MPIFC ?= mpifort
export MPIEXEC ?= mpirun
export SCALAPACK_LIBS
export CARGO_TARGET_DIR ?= target
PROFILE ?= release
PREFIX ?= /usr/local
RANKS ?= 2
N ?= 3000

TARGET = $(abspath $(CARGO_TARGET_DIR))
BUILT = $(TARGET)/$(PROFILE:dev=debug)
DROP_IN = $(BUILT)/libslate_scalapack_api.so
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
FORTRAN = $(firstword $(shell command -v $(MPIFC); command -v gfortran))
YIELD = $(if $(findstring mpich,$(shell $(MPICC) -show 2>&1)),$(TARGET)/yield.so)

# The C library that an archive is linked against. With none it is this machine's.
OLD_GLIBC = $(TARGET)/vendors/glibc/$(shell uname -m)-conda-linux-gnu/sysroot
SYSROOT ?= $(OLD_GLIBC)
# This machine's libgcc_s wants its own glibc, but another machine has its own libgcc_s.
SYSROOT_FLAGS = --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 -Wl,--allow-shlib-undefined
IN_SYSROOT = CARGO_TARGET_DIR=$(TARGET)/dist RUSTFLAGS="$(RUSTFLAGS) $(addprefix -Clink-arg=,$(SYSROOT_FLAGS))"

.PHONY: all install dist wheel demo test bench lint arm-check gpu-check gpu-bundle compilers mpi scalapack

all: compilers
	cargo build --locked --profile $(PROFILE) $(addprefix -p slate-,scalapack elpa lapack c tester) $(CARGO_FLAGS)

install: all
	install -D -m 755 $(DROP_IN) "$(DESTDIR)$(PREFIX)/lib/libslate_scalapack_api.so"
	install -D -m 755 $(BUILT)/libslate_lapack_api.so "$(DESTDIR)$(PREFIX)/lib/libslate_lapack_api.so"
	slate-elpa/install $(BUILT) "$(DESTDIR)$(PREFIX)/elpa" $(FORTRAN)
	install -D -m 755 $(BUILT)/slate-tester "$(DESTDIR)$(PREFIX)/bin/slate-tester"
	install -D -m 644 LICENSE "$(DESTDIR)$(PREFIX)/share/doc/slate/LICENSE"
	install -D -m 755 $(BUILT)/libslate_c.so "$(DESTDIR)$(PREFIX)/lib/libslate_c.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" slate-c/include/slate.h slate-c/include/slate.f90
ifneq ($(FORTRAN),)
	cd "$(DESTDIR)$(PREFIX)/include" && $(FORTRAN) -O2 -fPIC -c slate.f90 -o $(BUILT)/slate.o
	$(AR) rcs "$(DESTDIR)$(PREFIX)/lib/libslate_fortran.a" $(BUILT)/slate.o
endif
	sed 's/@VERSION@/$(VERSION)/' slate-scalapack/slate-scalapack.pc.in > $(BUILT)/slate-scalapack.pc
	sed 's/@VERSION@/$(VERSION)/; s/@FORTRAN@/$(if $(FORTRAN),-lslate_fortran )/' slate-c/slate.pc.in > $(BUILT)/slate.pc
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/pkgconfig" $(BUILT)/slate-scalapack.pc $(BUILT)/slate.pc
	sed 's/@VERSION@/$(VERSION)/' packaging/cmake/SlateConfigVersion.cmake.in > $(BUILT)/SlateConfigVersion.cmake
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/cmake/Slate" packaging/cmake/SlateConfig.cmake $(BUILT)/SlateConfigVersion.cmake

dist:
	rm -rf $(BUILT)/slate-$(VERSION)
	$(if $(filter $(OLD_GLIBC),$(SYSROOT)),scripts/fetch-vendors $(TARGET)/vendors old_glibc)
	$(MAKE) install $(if $(SYSROOT),$(IN_SYSROOT)) DESTDIR=$(BUILT) PREFIX=/slate-$(VERSION)
	tar -C $(BUILT) --owner=0 --group=0 -czf $(BUILT)/slate-$(VERSION).tar.gz slate-$(VERSION)

wheel: compilers
	$(if $(filter $(OLD_GLIBC),$(SYSROOT)),scripts/fetch-vendors $(TARGET)/vendors old_glibc)
	$(if $(SYSROOT),$(IN_SYSROOT)) python3 -m pip wheel --no-deps --wheel-dir dist .

demo: scalapack
	cargo build --locked --profile $(PROFILE) -p slate-scalapack $(CARGO_FLAGS)
	$(MPIFC) -O2 examples/scalapack_demo.f90 -o $(BUILT)/scalapack_demo $$(scripts/scalapack-libs)
	@echo "ScaLAPACK alone:"
	@scripts/mpirun-here -n $(RANKS) $(BUILT)/scalapack_demo $(N)
	@echo "The same program with LD_PRELOAD=$(DROP_IN):"
	@scripts/mpirun-here -n $(RANKS) env LD_PRELOAD=$(DROP_IN) SLATE_SCALAPACK_VERBOSE=1 $(BUILT)/scalapack_demo $(N)

test: scalapack mpi $(YIELD)
	@scripts/require link elpa python
	MPIEXEC_PRELOAD=$(YIELD) cargo test --locked --workspace $(CARGO_FLAGS)
	MPIEXEC_PRELOAD=$(YIELD) scripts/test-python $(TARGET)

$(TARGET)/yield.so: tests/kit/yield.c | compilers
	@mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC $< -o $@ -ldl

bench: scalapack all
	@scripts/require bench
	cargo build --locked --profile $(PROFILE) -p slate-standin $(CARGO_FLAGS)
	python3 benches/run.py $(BUILT) $(BENCH)

lint: mpi
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --workspace --no-deps

arm-check: compilers
	@MPICC=mpicc.mpich scripts/require arm mpi bindings link
	scripts/arm-check $(TARGET)

gpu-check: mpi $(YIELD)
	cargo build --locked --workspace --example vendor_check
	scripts/gpu-check $(CARGO_TARGET_DIR)/debug/examples/vendor_check $(CARGO_TARGET_DIR)/vendors
	MPIEXEC_PRELOAD=$(YIELD) cargo test --locked --workspace --test gpu -- --ignored --test-threads=1

gpu-bundle: all
	@scripts/require fortran
	scripts/gpu-bundle $(BUILT) $(CARGO_TARGET_DIR)/vendors

compilers:
	@scripts/require build

# Only the Rust API links an MPI. Cargo does not notice that MPICC has come to mean another.
mpi:
	@scripts/require build mpi bindings
	@mkdir -p $(CARGO_TARGET_DIR); stamp=$(CARGO_TARGET_DIR)/mpi.txt; mpi=$$($(MPICC) -show 2>&1); \
	if [ -f $$stamp ] && [ "$$mpi" != "$$(cat $$stamp)" ]; then \
	    cargo clean -p mpi-sys && cargo clean --release -p mpi-sys; \
	fi; printf '%s\n' "$$mpi" > $$stamp

scalapack:
	@scripts/require build mpi scalapack
