# shellcheck shell=bash
# What the emulated runs share: their options, the build that they test, and which tests to run.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$here/../packages.sh"

quick=false
if [[ ${1-} == --quick ]]; then
  quick=true
  shift
fi
if $quick; then export KILN_TEST_FULL=0; else export KILN_TEST_FULL=1; fi
export KILN_TEST_SEED=${KILN_TEST_SEED:-1}
[[ $KILN_TEST_SEED =~ ^[1-9][0-9]*$ ]] || die "KILN_TEST_SEED must be a whole number from 1 up"
[[ $(uname -m) == x86_64 ]] || die "the emulated runs start from an x86-64 machine"

# build_plain SUITE...: sets `bin` to a folder with the command and those suites, built with no
# -march flag. It is that of `tools/dev test`, unless KILN_BUILD names another build.
build_plain() {
  if [[ -n ${KILN_BUILD-} ]]; then
    bin=$(realpath "$KILN_BUILD")/bin
    return
  fi
  need libgtest-dev libgmock-dev
  configure release
  build release kiln_cli "${@/#/test_}"
  bin=$builds/release/bin
}

# share N: settings under which a suite runs only every Nth test, if the run is a quick one. N seeds
# in a row run them all.
share() {
  if $quick; then echo "GTEST_TOTAL_SHARDS=$1 GTEST_SHARD_INDEX=$(((KILN_TEST_SEED - 1) % $1))"; fi
}

# passed LOG: whether a suite that reported no failure ran any test at all.
passed() { grep -q '^\[ *OK \]' "$1"; }

tally() { echo "$(grep -c '^\[ *OK \]' "$1") passed, $(grep -c '^\[ *SKIPPED \].* ms)$' "$1") skipped"; }
