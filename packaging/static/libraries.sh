# shellcheck shell=bash
# Sourced by tools/package: puts the static libraries for $architecture in $sysroot.
: "${build:?}" "${debian:?}" "${architecture:?}" "${triplet:?}" "${sysroot:?}" "${ca_bundle:?}"
: "${toolchain:?}" "${library_packages:?}"

# Unpacks Debian's packages, and lists the files of each in $sysroot/packages/NAME_VERSION.
unpack_packages() {
  local deb link
  mkdir -p "$sysroot/packages"
  for deb; do
    dpkg-deb --vextract "$deb" "$sysroot" \
      >"$sysroot/packages/$(dpkg-deb --show "$deb" | tr '\t' _)"
  done
  # An absolute link would lead out of the root.
  find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln --symbolic --relative --force --no-dereference "$sysroot$(readlink "$link")" "$link"
  done
  # So would some paths in these CMake files.
  sed --in-place --regexp-extended "s#([\";])/usr#\\1$sysroot/usr#g" \
    "$sysroot/usr/lib/$triplet"/cmake/{rocksdb/RocksDB,Snappy/Snappy}Targets*.cmake
}

# Debian's libcurl needs Kerberos, which has no static library. This one has only HTTP and TLS.
build_curl() {
  cmake -G Ninja -S "$sysroot"/source/curl-*/ -B "$sysroot/source/build" --no-warn-unused-cli -Wno-dev \
    "${toolchain[@]}" -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_INSTALL_PREFIX="$sysroot/usr" -DCMAKE_INSTALL_LIBDIR="lib/$triplet" \
    -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DCURL_CA_BUNDLE="$ca_bundle" -DCURL_CA_PATH=none \
    -D{BUILD_{CURL_EXE,EXAMPLES,LIBCURL_DOCS,MISC_DOCS,SHARED_LIBS,TESTING},USE_{LIBIDN2,NGHTTP2}}=OFF \
    -DCURL_{BROTLI,USE_LIBPSL,USE_LIBSSH2,ZLIB,ZSTD}=OFF >/dev/null
  ninja -C "$sysroot/source/build" -j "$(job_count)" install >/dev/null
}

# Each run looks for newer packages, so that a release has Debian's latest security fixes.
provide_static_libraries() {
  local apt=(private_apt "$debian" "$architecture") wanted debs
  # The last two are for their licences, since RocksDB holds parts of both.
  local packages=("${library_packages[@]}" base-files ca-certificates libleveldb1d libxxhash0)
  "${apt[@]}" update
  wanted=$("${apt[@]}" --simulate install "${packages[@]}" && "${apt[@]}" --print-uris source curl)
  [[ -f $sysroot/complete && $(<"$sysroot/complete") == "$wanted" ]] && return

  say "fetching Debian's libraries for $architecture, and building libcurl"
  rm -rf "$sysroot"
  "${apt[@]}" clean
  "${apt[@]}" --download-only install "${packages[@]}"
  debs=("$build/apt/$debian-$architecture"/archives/*.deb)
  unpack_packages "${debs[@]}"
  mkdir "$sysroot/source"
  (cd "$sysroot/source" && "${apt[@]}" source curl >/dev/null)
  build_curl
  echo "$wanted" >"$sysroot/complete"
}
