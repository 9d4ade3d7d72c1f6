#!/usr/bin/env bash
# run.sh BUILD_FOLDER: installs outside the checkout, then uses the programs and the library from there.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for component in app dev; do
    cmake --install "$1" --prefix "$work/prefix" --component "$component" >/dev/null
done
"$here/../../packaging/check-install.sh" "$work/prefix"
if [[ -n ${HEADROOM_TEST_PYTHON:-} ]]; then
    "$work/prefix/bin/headroom" dry-run --gpus t4 --python "$HEADROOM_TEST_PYTHON" -- \
        python "$here/../dry_run/scripts/layers.py" | grep '^Fits'
fi
cmake -S "$here" -B "$work/user" -G Ninja "-DCMAKE_PREFIX_PATH=$work/prefix" >/dev/null
cmake --build "$work/user"
"$work/user/uses_headroom" | grep '^Does not fit'
