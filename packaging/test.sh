#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CTest: test.sh -R memory/
set -u
# shellcheck source=packaging/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"

# The dry run's suites run the real PyTorch. Its environment takes about 7 GB, and is shared by every checkout.
install_pytorch() {
    local wanted=$root/tests/dry_run/requirements.txt
    export HEADROOM_TEST_PYTHON=${XDG_CACHE_HOME:-$HOME/.cache}/headroom/test-venv
    cmp -s "$wanted" "$HEADROOM_TEST_PYTHON/installed.txt" && return
    say "installing PyTorch and its frameworks in $HEADROOM_TEST_PYTHON"
    python3 -m venv "$HEADROOM_TEST_PYTHON" &&
        "$HEADROOM_TEST_PYTHON/bin/pip" install --quiet --no-cache-dir --requirement "$wanted" >&2 &&
        cp "$wanted" "$HEADROOM_TEST_PYTHON/installed.txt"
}

install_packages build test
[[ -v HEADROOM_TEST_PYTHON ]] || install_pytorch || fail "could not install PyTorch; HEADROOM_TEST_PYTHON= skips it"
build_release all || exit
cd "$root" && exec ctest --preset release --no-tests=error --parallel "$(parallel_jobs)" "$@"
