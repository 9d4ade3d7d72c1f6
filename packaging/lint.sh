#!/usr/bin/env bash
# lint.sh [FOLDER...]: checks C++, CUDA, Python and shell code, everywhere or in these folders of the repository.
set -u
# shellcheck source=packaging/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"
cd "$root" || exit 2

folders=()
for folder in "$@"; do
    [[ -d $folder ]] || fail "no such folder in the repository: $folder"
    folders+=("$(realpath --relative-to=. "$folder")")
done
(($#)) || folders=(.)

# sources_named REGEX
sources_named() {
    find "${folders[@]}" \( -path './build*' -o -path ./.git \) -prune -o -type f -print |
        sed 's|^\./||' | grep -E "$1" | sort
}

check_format() {
    sources_named '\.(h|cpp|cu|cuh)$' | xargs -r -d '\n' clang-format --dry-run --Werror
}

check_shell() {
    sources_named '\.(ba)?sh$|^\.ci/run$' | xargs -r -d '\n' shellcheck --external-sources
}

check_python() {
    local files tools venv=${XDG_CACHE_HOME:-$HOME/.cache}/headroom/lint-venv
    mapfile -t files < <(sources_named '\.py$')
    ((${#files[@]})) || return 0
    PATH=$PATH:$venv/bin
    if ! command -v ruff >/dev/null || ! command -v mypy >/dev/null; then
        say "installing ruff and mypy in $venv"
        python3 -m venv "$venv" && "$venv/bin/pip" install --quiet 'ruff==0.17.*' 'mypy==2.5.*' || return
    fi
    ruff check "${files[@]}" || return
    mapfile -t tools < <(printf '%s\n' "${files[@]}" | grep -v '^tests/dry_run/scripts/')
    ((${#tools[@]} == 0)) || mypy --ignore-missing-imports --disallow-untyped-defs "${tools[@]}"
}

# The translation units that hold the C++ sources: a folder's unity file, or else the source itself. Largest first.
translation_units() {
    local compiled unit count wanted
    wanted=$(sources_named '\.cpp$' | while read -r unit; do echo "$root/$unit"; done)
    [[ -n $wanted ]] || return 0
    mapfile -t compiled < <(sed -nE 's/^ *"file": "(.*\.(cpp|cxx))",?$/\1/p' build-lint/compile_commands.json | sort -u)
    for unit in "${compiled[@]}"; do
        if [[ $unit == */Unity/* ]]; then
            count=$(grep -cF "$wanted" "$unit")
        else
            count=$(grep -cxF "$unit" <<<"$wanted")
        fi
        ((count == 0)) || echo "$count $unit"
    done | sort -rn | cut -d ' ' -f 2-
}

# Nothing is compiled: clang-tidy needs only the commands and moc's output. The _autogen targets would build
# every library first, so their one command is run directly.
check_tidy() {
    mkdir -p build-lint
    {
        cmake --preset release -B build-lint &&
            sed -nE 's/.* -E cmake_autogen "?([^"]*AutogenInfo\.json).*/\1/p' build-lint/build.ninja |
            xargs -r -d '\n' -I {} cmake -E cmake_autogen {} Release
    } >build-lint/prepare.log 2>&1 || {
        cat build-lint/prepare.log
        return 1
    }
    translation_units |
        xargs -r -d '\n' -n 1 -P "$(parallel_jobs)" clang-tidy -p build-lint --quiet --config-file=.clang-tidy \
            --extra-arg=-Wno-unknown-warning-option 2>&1 | sed -uE '/^[0-9]+ warnings? generated/d'
    return "${PIPESTATUS[1]}"
}

install_packages build lint
failed=()
for check in format shell python tidy; do
    "check_$check" || failed+=("$check")
done
if ((${#failed[@]})); then
    say "lint failed: ${failed[*]}"
    exit 1
fi
say "lint passed"
