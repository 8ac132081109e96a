#!/usr/bin/env bash
# Installs the last commit from its sdist, from a wheel and from git, each into a new environment
# outside the checkout, and runs the demo there. Each gets the given Python's version of PyTorch.
set -euo pipefail

python=$(realpath --no-symlinks "${1:?usage: $0 PYTHON}")
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
torch=$("$python" -c 'from importlib.metadata import version; print(version("torch").split("+")[0])')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

pip() { environment/bin/python -m pip --quiet --disable-pip-version-check "$@"; }
new_environment() { "$python" -m venv --clear environment; }
add_torch() { pip install --no-compile "torch==$torch" numpy; }
run_demo() {
  environment/bin/python -m torch_ext demo | tail -n 1
  test -f environment/lib/python*/site-packages/torch_ext/py.typed
  test -f environment/lib/python*/site-packages/torch_ext/_C.pyi
}

git clone --quiet "$root" clone
(cd clone && "$python" setup.py --quiet sdist --dist-dir ..)
sdist=$(echo "$work"/torch_ext-*.tar.gz)

echo "Without PyTorch"
new_environment
if pip install "$sdist" 2> refusal.txt; then
  echo "The install should have stopped." >&2
  exit 1
fi
grep -- --no-build-isolation refusal.txt

echo "From the sdist"
add_torch
pip install "$sdist"
run_demo
pip wheel --no-deps ./clone

echo "From a wheel"
new_environment
add_torch
pip install torch_ext-*.whl
run_demo

echo "From git"
new_environment
add_torch
pip install "setuptools>=70.1" cmake ninja
pip install --no-build-isolation "git+file://$work/clone"
run_demo
