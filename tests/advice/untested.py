"""The help lines that have no case, each under the reason why no test can make its change."""

REASONS = {
    "It states a fact, and suggests no change": [
        "a void function gives no value",
        "only arrays, vectors and matrices do",
        "the file has none",
        "this glslang does not know {}, and a newer one may accept the shader",
        "void has no values",
    ],
    "It says where to look, and the change depends on what is found": [
        "an index out of range is the usual cause; find it with `gpushade run --check`",
        "look for a loop that never ends",
        "look for a race with --check",
        "look for a race, or a long `mediump` sum that should be `highp`",
        "look for a race, or a result that depends on the order of invocations",
        "open it again; a kernel may have run too long, or out of bounds, as --check shows",
        "see whether the GPU has all that the shader uses, or try the other --target",
    ],
    "It installs or repairs software, which a test must leave as it is": [
        "check it, and the temporary folder",
        "check the network and the free space, or pass --mirror",
        "install Mesa with its drm-shim, or copy a folder that was filled on Debian or Ubuntu",
        "install it with `pip install 'wgpu==0.33.*'`, which needs Python 3.11",
        "install it with `pip install pyopencl`",
        "install it with `pip install vulkan`",
        "install it with `sudo apt install glslang-tools`, `brew install glslang` or the Vulkan SDK",
        "install it with `sudo apt install spirv-cross`, `brew install spirv-cross` or the Vulkan SDK",
        "install the GPU's OpenCL driver, or `sudo apt install pocl-opencl-icd` for the CPU",
        "install your GPU's driver, or on Debian or Ubuntu `sudo apt install mesa-vulkan-drivers`",
        "name a folder in {}, and {}",
        "name a new or empty folder in {}",
        "on Debian or Ubuntu: `sudo apt install libegl1 libgl1 libgl1-mesa-dri`",
        "on Debian or Ubuntu: `sudo apt install libvulkan1 mesa-vulkan-drivers`",
        "on Linux, install it with `pip install moderngl`; compiling works without it",
        "put a newer glslang on the PATH, or choose an older --target-env",
        "remove '{}', and {}",
        "run `gpushade stats --install`, which needs no root",
        "run `sudo apt update && sudo apt install {}`",
        "upgrade gpushade",
        "use a Debian container",
        "use the Mesa of `gpushade stats --install`, or upgrade gpushade",
    ],
    "It comes only once memory or the stack is used up, which would harm the other tests": [
        "use fewer levels of calls or types",
        "use smaller objects",
        "use smaller objects, or --half",
    ],
    "It comes only after a fork with a driver open, which can hang the tests' own process": [
        'start processes with multiprocessing.get_context("spawn")',
    ],
    "It comes only from some drivers, and the tests may not have one": [
        "use a GPU or Mesa 25, or spread the work over more invocations or a `repeat`",
        "name a phone's GPU, such as --device Mali-G76",
        "write the kernel without that, or choose a device from `gpushade devices`",
        "declare a smaller workgroup(…)",
    ],
}
UNTESTED = {wording: reason for reason, wordings in REASONS.items() for wording in wordings}
