# shellcheck shell=bash
# Sourced by the other scripts: what to install, and how to build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

# The name of this Debian release, or nothing on another system.
debian=$(grep -qsx ID=debian /etc/os-release && sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) || true

# Debian's packages. RocksDB's and gRPC's bring in the compression libraries, c-ares and RE2.
# gRPC's CMake config insists on finding its protoc plugins, though Skiff runs none.
library_packages=(
  libabsl-dev libcli11-dev libgrpc++-dev libprotobuf-dev librocksdb-dev libspdlog-dev libssl-dev
  libcrypt-dev libjemalloc-dev libnghttp2-dev libpugixml-dev libyaml-dev libzstd-dev
  nlohmann-json3-dev zlib1g-dev protobuf-compiler-grpc
)
# Skiff needs Boost 1.81, and the default in Debian 12 is 1.74.
[[ $debian == bookworm ]] && library_packages+=(libboost1.81-dev) || library_packages+=(libboost-dev)
daemon_packages=(
  cmake g++ ninja-build pkg-config protobuf-compiler libcurl4-openssl-dev "${library_packages[@]}"
)
# The console is bundled with npm. One that is already there will do, wherever it came from.
command -v npm >/dev/null || daemon_packages+=(npm)
test_packages=("${daemon_packages[@]}" ccache etcd-client libgmock-dev libgtest-dev mold)
test_packages+=(chromium libbenchmark-dev openssl python3-etcd3gw)
# The Go in Debian 12 is too old to fetch the version that the tests ask for.
[[ $debian == bookworm ]] || command -v go >/dev/null || test_packages+=(golang-go)
# shellcheck disable=SC2034 # Used by tools/package.
package_packages=("${daemon_packages[@]}" dpkg-dev file jq umoci)
# Patroni needs python3-etcd even for the third version of the protocol.
# shellcheck disable=SC2034 # Used by tools/test.
long_test_packages=(iproute2 patroni postgresql python3-etcd qemu-user-static skopeo)
# shellcheck disable=SC2034 # Used by tools/lint.
lint_packages=("${test_packages[@]}" clang-22 clang-format-22 clang-tidy-22 git python3-venv shellcheck)

conda_packages=(
  bzip2 cli11 gflags gmock gtest libboost-devel libcurl libgrpc libnghttp2 libxcrypt lz4-c
  nlohmann_json openssl pugixml rocksdb snappy spdlog yaml zlib zstd
)

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

system_apt() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >&2
}

# Installs those of the given packages that are missing. Other systems are only told what is needed.
install_packages() {
  if [[ -z $debian ]]; then
    say "this is not Debian, so nothing is installed. You need the equivalents of: $*"
    return
  fi

  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing Debian packages: ${missing[*]}"
  system_apt update || say "could not refresh the package lists; trying those at hand"
  system_apt install -y --no-install-recommends "${missing[@]}" ||
    die "could not install them; as root, run: apt-get install ${missing[*]}"
}

# shellcheck disable=SC2016 # The field is apt's.
mirror_of() { apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p; }

# Usage: private_apt RELEASE ARCHITECTURE ARGUMENT...
# Runs apt-get as if on an empty system of that kind, to download packages without installing them.
# It uses this machine's mirrors. Its lists and downloads are in build/apt/RELEASE-ARCHITECTURE.
private_apt() {
  local release=$1 architecture=$2 home=$build/apt/$1-$2 main security kind
  local key="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
  [[ -n $(mirror_of Debian) ]] || system_apt update
  main=$(mirror_of Debian) security=$(mirror_of Debian-Security)
  [[ -n $main ]] || die "apt knows no mirror of Debian"
  mkdir -p "$home"/{lists,archives}/partial
  for kind in deb deb-src; do
    echo "$kind $key $main $release main"
    [[ -z $security ]] || echo "$kind $key $security $release-security main"
  done >"$home/sources.list"
  apt-get -qq -o Dir::State="$home" -o Dir::State::status=/dev/null -o Dir::Cache="$home" \
    -o Dir::Etc::SourceList="$home/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
    -o APT::Install-Recommends=false -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true \
    "${@:3}"
}

# One job per core, if each can have the 1.5 GiB that a compiler needs for gRPC's headers.
job_count() {
  local cores memory_kib limit_bytes
  cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  memory_kib=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo 2>/dev/null || true)
  limit_bytes=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ -z $memory_kib ]]; then
    echo "$cores"
    return
  fi
  if [[ $limit_bytes =~ ^[0-9]+$ ]] && ((limit_bytes / 1024 < memory_kib)); then
    memory_kib=$((limit_bytes / 1024))
  fi
  local fit=$((memory_kib / (1536 * 1024)))
  echo $((fit < 1 ? 1 : fit < cores ? fit : cores))
}

# Configures build/ with the given CMake options. Settings not named keep their last value.
configure() { cmake -G Ninja -S "$root" -B "$build" --log-level=WARNING "$@" >&2; }

# Builds the given targets.
build_targets() { ninja -C "$build" -j "$(job_count)" "$@" >&2; }

# Succeeds if Go can build tests/go. If not, warns that $1 will be skipped, or in CI fails.
have_go() {
  # From 1.21 on, Go fetches the version that a module asks for.
  [[ $(go env GOVERSION 2>/dev/null) =~ go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 21)) && return
  local problem="Go 1.21 or newer is needed"
  [[ -z ${CI:-} ]] || die "$problem for $1, and CI may not skip that"
  say "****************************************************************"
  say "SKIPPING $1: $problem (https://go.dev/dl/)"
  say "****************************************************************"
  return 1
}

# Provides build/bin/etcd and etcd-embedded, the peers of tests and benchmarks.
build_etcd() { go build -C "$root/tests/go" -o "$build/bin/" ./etcd ./etcd-embedded; }

# Provides build/bin/etcd-3.4, from Debian 12. Its package would start a service, so is only unpacked.
unpack_old_etcd() {
  [[ -x $build/bin/etcd-3.4 ]] && return
  [[ -n $debian ]] || { say "one test needs etcd 3.4 at $build/bin/etcd-3.4" && return 1; }
  local apt=(private_apt bookworm "$(dpkg --print-architecture)")
  mkdir -p "$build/old-etcd"
  (cd "$build/old-etcd" && "${apt[@]}" update && "${apt[@]}" download etcd-server &&
    dpkg-deb --extract ./*.deb .) >&2 &&
    ln -sf ../old-etcd/usr/bin/etcd "$build/bin/etcd-3.4"
}

# Provides ruff and mypy in build/python/bin. Debian has no ruff, so both come from PyPI.
install_python_linters() {
  local wanted=(ruff==0.14.0 mypy==1.18.2) stamp=$build/python/installed
  grep -qsxF "${wanted[*]}" "$stamp" && return
  say "installing ${wanted[*]} in $build/python"
  { python3 -m venv "$build/python" &&
    "$build/python/bin/pip" install --quiet --disable-pip-version-check "${wanted[@]}"; } >&2 ||
    die "could not install: ${wanted[*]}"
  echo "${wanted[*]}" >"$stamp"
}

# Usage: install_programs FOLDER PACKAGE PROGRAM...
# Provides programs that Debian lacks in build/bin, as links into a conda-forge package.
install_programs() {
  local folder=$1 package=$2 program missing=()
  shift 2
  for program; do
    [[ -x $build/bin/$program ]] || missing+=("$program")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v micromamba >/dev/null; then
    say "the tests need these programs: ${missing[*]}. Either install micromamba" \
      "(https://mamba.readthedocs.io), which will fetch them, or put them in $build/bin"
    return 1
  fi
  say "installing conda-forge's $package in $build/$folder"
  micromamba create --yes --quiet --prefix "$build/$folder" \
    --override-channels --channel conda-forge "$package" >&2 &&
    ln -sf "${@/#/../$folder/bin/}" "$build/bin"
}

install_kube_apiserver() {
  install_programs kubernetes kubernetes-server=1.34 kube-apiserver kubeadm
}

# The browser tests need Node 20, and Debian 12 has 18.
use_new_node() {
  [[ $(node --version) =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 20)) && return
  install_programs node nodejs=22 node && PATH=$build/node/bin:$PATH
}

# SeaweedFS is a real S3 server.
install_seaweedfs() {
  install_programs seaweedfs seaweedfs=4.18 weed
}

# Installs what one of CMakePresets.json needs, configures it, and points $build at its tree.
use_preset() {
  install_packages "${test_packages[@]}"
  if [[ $1 == conda ]]; then
    export CONDA_PREFIX=$build/conda-libraries
    command -v micromamba >/dev/null || die "this needs micromamba (https://mamba.readthedocs.io)"
    [[ -d $CONDA_PREFIX/lib/cmake/rocksdb ]] ||
      micromamba create --yes --quiet --prefix "$CONDA_PREFIX" --override-channels \
        --channel conda-forge "${conda_packages[@]}" >&2
  else
    install_packages clang-22 libclang-rt-22-dev llvm-22
    export TSAN_OPTIONS="halt_on_error=1 suppressions=$root/tests/thread_sanitizer.supp"
  fi
  build=$build/$1
  cmake -S "$root" --preset "$1" --log-level=WARNING >&2
}
