# shellcheck shell=bash
# Sourced by tools/package: makes a container image, without a container engine.
: "${root:?}" "${version:?}" "${architecture:?}" "${static:?}" "${sysroot:?}" "${scratch:?}" "${ca_bundle:?}"

# A name under localhost is never pulled, so it cannot be mistaken for somebody else's image.
image_name=localhost/skiff:$version

# Lays out the image's files in $1. The programs are where etcd's image has its own.
fill_image_root() {
  local top=$1 bin=$1/usr/local/bin
  mkdir -p "$top"/{"${ca_bundle%/*}",usr/share/doc/skiff,var/lib/etcd}
  mkdir --mode=1777 "$top"/{tmp,var/tmp}
  # An engine looks here for a user that is given by name.
  printf '%s\n' root:x:0:0::/: nonroot:x:65532:65532::/: nobody:x:65534:65534::/: >"$top/etc/passwd"
  copy_programs "$bin"
  ln --symbolic skiffd "$bin/etcd"
  ln --symbolic skiffctl "$bin/etcdctl"
  # Mozilla's list, and not this machine's, which may trust others too.
  awk 1 "$sysroot"/usr/share/ca-certificates/mozilla/*.crt >"$top$ca_bundle"
  cp --recursive "$root/LICENSE" "$static/licences" "$top/usr/share/doc/skiff"
}

# Writes the image to the file $1.
make_image() {
  local layout=$scratch/image manifest
  local image=(--image "$layout:$version")
  fill_image_root "$scratch/root"
  make_tar "$scratch/layer.tar" -C "$scratch/root" etc tmp usr var

  umoci init --layout "$layout"
  umoci new "${image[@]}"
  umoci raw add-layer "${image[@]}" "$scratch/layer.tar"
  # As in etcd's image there is no entry point, so a command begins with the program's name.
  umoci config "${image[@]}" --no-history --os linux --architecture "$architecture" \
    --config.cmd /usr/local/bin/etcd --config.workingdir /var/lib/etcd \
    --config.env PATH=/usr/local/bin --config.exposedports 2379/tcp \
    --config.label org.opencontainers.image.title=Skiff \
    --config.label org.opencontainers.image.version="$version"
  umoci gc --layout "$layout"

  # containerd takes the name from an annotation. Docker, unless it uses containerd, needs manifest.json.
  jq --arg name "$image_name" '.manifests[0].annotations["io.containerd.image.name"] = $name' \
    "$layout/index.json" >"$scratch/index.json"
  mv "$scratch/index.json" "$layout"
  local path='def path: "blobs/" + (.digest | sub(":"; "/"));'
  manifest=$(jq --raw-output "$path .manifests[0] | path" "$layout/index.json")
  jq --arg name "$image_name" \
    "$path [{RepoTags: [\$name], Config: (.config | path), Layers: (.layers | map(path))}]" \
    "$layout/$manifest" >"$layout/manifest.json"
  make_tar "$1" -C "$layout" blobs index.json manifest.json oci-layout
}
