#!/bin/sh
# with-recent-vulkan.sh FOLDER COMMAND...: runs a command on what fetch_recent_vulkan.py installed.
set -eu

folder=$(cd "$1" && pwd)
shift
export PATH="$folder/bin:$PATH"
export LD_LIBRARY_PATH="$folder/lib" # its LLVM needs its C++ library, not the system's
export VK_DRIVER_FILES="$folder/share/vulkan/icd.d"
export VK_LAYER_PATH="$folder/share/vulkan/explicit_layer.d"
exec "$@"
