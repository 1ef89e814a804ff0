# Sourced by the other scripts. `use_env DIR PIP_ARGS...` makes a virtual environment in the
# repository, installs into it when the requirements have changed, and puts it first on PATH.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Modules are compiled when first used, and must be kept so: the tests start hundreds of processes.
unset PYTHONDONTWRITEBYTECODE

find_python() {
    local candidate
    for candidate in ${PYTHON:-} python3 python3.11 python3.12 python3.13 python3.14 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Python 3.11 or later is needed. Install it, or name it in PYTHON." >&2
    return 1
}

# All that an install depends on. In pyproject.toml, the tools' settings come after it.
requirements() {
    sed '/^\[tool\.truestub\]/,$d' pyproject.toml
    cat CMakeLists.txt runtime/csrc/* benchmarks/*.txt
}

use_env() {
    local folder="$PWD/$1" stamp python
    shift
    stamp="$PWD $* $(requirements | cksum)"
    if [[ "$(cat "$folder/stamp" 2>/dev/null)" != "$stamp" ]]; then
        echo "Setting up $folder"
        python="$(find_python)"
        "$python" -m venv --clear "$folder"
        "$folder/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@"
        echo "$stamp" >"$folder/stamp"
    fi
    export VIRTUAL_ENV="$folder" PATH="$folder/bin:$PATH"
}

# `use_conda DIR PACKAGES...` installs programs from conda-forge, once.
use_conda() {
    [[ -d "$1/conda-meta" ]] || micromamba create --quiet --yes -p "$PWD/$1" -c conda-forge "${@:2}"
}

# Without libucc, its tests are skipped.
use_ucc() {
    if [[ -z "${UCC_HOME:-}" && "$(uname)" == Linux ]] && command -v micromamba >/dev/null; then
        use_conda .venv-ucc ucc=1.8.0
        export UCC_HOME="$PWD/.venv-ucc"
    fi
}
