#!/usr/bin/env bash
# dpkg-shlibdeps for the .deb, on all files but the PETSc plug-in: only a program that has PETSc ever loads that.
set -euo pipefail
arguments=()
for argument in "$@"; do
    [[ $argument == */libkrylith_petsc.so ]] || arguments+=("$argument")
done
exec dpkg-shlibdeps "${arguments[@]}"
