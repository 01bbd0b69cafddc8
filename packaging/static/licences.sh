# shellcheck shell=bash
# Sourced by tools/package: gathers the licences of what the static programs hold.
: "${root:?}" "${static:?}" "${sysroot:?}"

# What no linker reports: libraries of headers alone, parts of RocksDB, and the image's authorities.
unlinked='^((libboost[0-9.]+|libcli11|libfmt|libspdlog|nlohmann-json3)-dev|libleveldb1d|libxxhash0|ca-certificates)_'

# Prints NAME_VERSION for each of Debian's packages that has a part in the programs.
linked_packages() {
  cd "$sysroot/packages" || return
  local lists=(*)
  grep --only-matching --no-filename '/lib[^/ ]*\.a\b' "$static"/*.inputs |
    grep --files-with-matches --fixed-strings --file=- "${lists[@]}" || return
  printf '%s\n' "${lists[@]}" | grep -E "$unlinked"
}

# Fills the folder $1 with a file for each package, and an index that has their versions.
gather_licences() {
  local out=$1 packages package folder name curl=("$sysroot"/source/curl_*.dsc)
  packages=$(linked_packages) || die "cannot tell which libraries were linked"
  mkdir -p "$out"
  cp --recursive --dereference "$sysroot/usr/share/common-licenses" "$out"
  cp "$sysroot/usr/share/doc/protobuf-compiler-grpc/NOTICE.txt" "$out/grpc-notice.txt"
  {
    cat "$root/packaging/static/licences.txt"
    for package in $packages; do
      cp "$sysroot/usr/share/doc/${package%_*}/copyright" "$out/${package%_*}.txt"
      echo "Debian: ${package/_/ }"
    done
    cp "$sysroot"/source/curl-*/debian/copyright "$out/curl.txt"
    echo "Debian: curl $(sed -n 's/^Version: //p' "${curl[0]}" | head -n 1)"

    for folder in $(cd "$root/api/console" && npm ls --omit=dev --all --parseable | grep -o 'node_modules/.*'); do
      name=${folder#node_modules/} folder=$root/api/console/$folder
      case $name in
        # It has no licence file. These two sources begin with its two notices.
        @bufbuild/protobuf) sed --separate --quiet '/^\/\//!d; p' "$folder"/dist/esm/{index,wire/varint}.js ;;
        *) cat "$folder"/LICENSE* ;;
      esac >"$out/npm-${name//[@\/]/}.txt"
      jq --raw-output '"npm: \(.name) \(.version)"' "$folder/package.json"
    done
  } >"$out/README.txt"
}
