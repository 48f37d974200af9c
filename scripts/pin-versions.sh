#!/bin/sh
# Rewrites constraints.txt from the versions in .venv, once the tests pass with them.
set -eu
{
    echo "# The versions that the tests pass with. Written by scripts/pin-versions.sh."
    .venv/bin/python -m pip freeze --exclude-editable | sed 's/+cpu$//'
} >constraints.txt
