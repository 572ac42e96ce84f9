#!/bin/sh
# Installs the Debian or Ubuntu packages that `make demo` (demo), `make test` (dev) or
# `make test-phones` (dev, and then phones) lacks.
set -eu

wanted="glslang-tools libegl1 libgl1 libgl1-mesa-dri"
[ "$1" = dev ] && wanted="$wanted git gcc g++ cmake libc6-dev libegl-dev libgles-dev libvulkan1
    libvulkan-dev mesa-vulkan-drivers vulkan-validationlayers spirv-tools
    pocl-opencl-icd ocl-icd-opencl-dev spirv-cross clang"
[ "$1" = phones ] && wanted="$wanted oclgrind debian-archive-keyring"
# Ubuntu has it as a snap, which dpkg does not list.
[ "$1" = phones ] && ! command -v chromium >/dev/null && wanted="$wanted chromium"
python3 -c "import ensurepip" 2>/dev/null || wanted="$wanted python3 python3-venv"
# moderngl has no wheel for other processors, so pip builds it.
[ "$(uname -m)" = x86_64 ] || wanted="$wanted g++ python3-dev libegl-dev libgl-dev libx11-dev"

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: make sure that you have the likes of $wanted" >&2
    exit 0
fi

missing=""
for package in $wanted; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q "ok installed" ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing system packages:$missing" >&2
as_root=""
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    command -v sudo >/dev/null || { echo "Run as root: apt-get install$missing" >&2; exit 1; }
fi
$as_root apt-get update -qq || echo "Some package lists are old; trying with them." >&2
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
