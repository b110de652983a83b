# A thin front for CMake on Debian and Ubuntu. For other systems and for clusters, see docs/building.md.

JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: build run test test-gpu format lint clean

build:
	cmake --preset default
	cmake --build build --parallel $(JOBS) $(if $(TARGET),--target $(TARGET))

run:
	cmake/install-packages.sh build
	$(MAKE) build TARGET=krylith
	tests/support/launch.sh 2 build/bin/krylith solve inputs/diffusion.h5 --share-gpu -o build/x.h5

test:
	cmake/install-packages.sh build test
	$(MAKE) build
	ctest --preset default

test-gpu:
	cmake/install-packages.sh build test
	$(MAKE) build
	KRYLITH_REQUIRE_GPU=1 ctest --preset default -L gpu

format:
	.ci/lint --format

lint:
	JOBS=$(JOBS) .ci/lint

clean:
	rm -rf build build-cpu build-sanitizer
