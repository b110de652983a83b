# A thin front for CMake on Debian and Ubuntu. For other systems and for clusters, see docs/building.md.

JOBS ?= $(shell nproc)
INSTALL_CUDSS = cmake/install-cudss.sh || echo "Without cuDSS, MUMPS factors on the hosts: see docs/direct.md."
MAKEFLAGS += --no-print-directory

.PHONY: build run petsc test test-gpu test-faults test-slurm test-packaging package format lint clean

build:
	cmake --preset default
	cmake --build build --parallel $(JOBS) $(if $(TARGET),--target $(TARGET))

run:
	cmake/install-packages.sh build
	$(INSTALL_CUDSS)
	$(MAKE) build TARGET=krylith
	tests/support/launch.sh 2 build/bin/krylith solve inputs/diffusion.h5 --share-gpu -o build/x.h5

petsc:
	cmake/install-packages.sh build petsc
	$(INSTALL_CUDSS)
	$(MAKE) build TARGET=krylith_petsc

test:
	cmake/install-packages.sh build python test
	$(INSTALL_CUDSS)
	cmake/install-frameworks.sh
	$(MAKE) build
	ctest --preset default --parallel $(JOBS)

test-gpu:
	cmake/install-packages.sh build python test
	$(INSTALL_CUDSS)
	$(MAKE) build
	KRYLITH_REQUIRE_GPU=1 tests/support/concurrently.sh ctest --preset default -L gpu

test-faults:
	cmake/install-packages.sh build python test
	$(MAKE) build TARGET=krylith
	OMP_NUM_THREADS=1 /usr/bin/python3 -B tests/faults/suite.py

test-slurm:
	cmake/install-packages.sh build python test slurm
	$(MAKE) build TARGET=krylith
	PYTHONPATH=tests/command tests/slurm/with-slurm.sh /usr/bin/python3 -B -m pytest -p no:cacheprovider tests/slurm

test-packaging:
	cmake/install-packages.sh build python test package packaging-test
	JOBS=$(JOBS) tests/packaging/check.sh

package:
	cmake/install-packages.sh build petsc package
	$(MAKE) build
	cpack --config build/CPackConfig.cmake

format:
	.ci/lint --format

lint:
	cmake/install-packages.sh build python test lint
	cmake --preset default >/dev/null
	JOBS=$(JOBS) .ci/lint

clean:
	rm -rf build build-cpu build-sanitizer
