# shellcheck shell=bash
# What the development scripts share: installing what is missing, and configuring a build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
builds=$root/build-dev
# With relative paths, a build in a copy of the tree finds the same objects in the cache.
export CCACHE_BASEDIR=$root

say() { echo "== $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

# need PACKAGE...: installs those of the Debian packages that are missing.
need() {
  if ! command -v apt-get >/dev/null; then
    say "No apt here, so assuming the equivalents of: $*"
    return
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing ${missing[*]}"
  "${apt[@]}" update || true # One broken source should not stop packages from the others.
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# want PACKAGE...: as `need`, but passes over a package that this release does not have.
want() {
  local package
  for package; do
    (need "$package") || say "Going on without $package"
  done
}

# configure NAME CMAKE_OPTION...: sets up the build in $builds/NAME.
configure() {
  need g++ cmake ninja-build ccache ca-certificates libfmt-dev libdlpack-dev libcli11-dev
  if [[ $(uname -m) == x86_64 ]]; then want libasmjit-dev; fi
  cmake -S "$root" -B "$builds/$1" -G Ninja --log-level=WARNING \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}" >/dev/null
}

# build NAME [TARGET...]
build() {
  say "Building ${*:2}${2:+ }in ${builds##*/}/$1"
  ninja -C "$builds/$1" -j "$(nproc)" "${@:2}"
}

# python_packages PIP_ARGUMENT...: installs into $builds/venv, and puts that first on the path.
python_packages() {
  if [[ ! -x $builds/venv/bin/pip ]]; then
    need python3-venv python3-dev ca-certificates
    python3 -m venv "$builds/venv"
  fi
  say "Installing into ${builds##*/}/venv, unless it is there: $*"
  "$builds/venv/bin/pip" install -q --disable-pip-version-check "$@"
  PATH=$builds/venv/bin:$PATH
}
