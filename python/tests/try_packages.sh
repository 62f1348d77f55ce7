#!/usr/bin/env bash
# Installs the committed package from a wheel, from an sdist and from a git URL, each in a fresh environment
# outside the checkout, and calls it: with nvcc if there is one, and with nvcc hidden. Arguments go to pip.
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work"
unset PYTHONPATH

python3 -m venv tools && tools/bin/pip install --quiet build
git clone --quiet "$root" clone && tools/bin/python -m build --sdist --outdir . clone >/dev/null

# Usage: try HAS_CUDA WHAT PIP_OPTION...
try() {
  tools/bin/python -m venv --clear fresh && fresh/bin/pip install --quiet "${@:2}"
  fresh/bin/python - "$1" <<'PYTHON'
import importlib.metadata, pathlib, sys, onefold
assert onefold.sum([1e308, 1e308, 1, -1e308, -1e308]) == 1 and onefold.pdist([[0, 0], [3, 4]]).tolist() == [5]
assert onefold.__version__ == importlib.metadata.version("onefold")
assert {"py.typed", "_core.pyi"} <= {file.name for file in pathlib.Path(onefold.__file__).parent.iterdir()}
assert ("no CUDA support" not in onefold.why_no_gpu()) == (sys.argv[1] == "yes"), onefold.why_no_gpu()
assert not onefold.has_gpu() or onefold.sum([1, 2], device="cuda") == 3
PYTHON
  echo "installed with CUDA: $1, from $2"
}

try_all() {
  rm -f ./*.whl && tools/bin/pip wheel --quiet --no-deps --no-cache-dir "${@:2}" ./clone
  try "$1" ./*.whl
  try "$1" ./*.tar.gz --no-cache-dir "${@:2}"
  try "$1" "git+file://$work/clone" --no-cache-dir "${@:2}"
}

if command -v nvcc >/dev/null; then
  try_all yes "$@"
  # A path with every program of this one but nvcc.
  mkdir hidden && IFS=: read -ra folders <<<"$PATH"
  for folder in "${folders[@]}"; do ln -s "$folder"/* hidden 2>/dev/null || true; done
  rm hidden/nvcc && unset CUDACXX CUDA_PATH
  PATH=$work/hidden
fi
try_all no "$@"
