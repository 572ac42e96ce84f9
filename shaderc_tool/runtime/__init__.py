"""Runs plans on a live device.

Each module uses only those below it:

    device      opens a driver, compiles for it, and owns the stream
    queue       the user's handle on the stream
    prepared    checks the user's arrays, owns the `temp` arrays, and makes jobs
    job         a loaded plan with an array for each resource
    loaded      owns a plan's executables and the values in their uniforms
    array       owns one memory
    stream      orders all work on the device, and frees what its owners dropped
    loop_watch  owns the flag that llvmpipe's shaders set when their loops are cut short
    gl/, vk/,   the drivers, which `replay` helps to turn a recording into calls, and
    cl/, wgpu/  `loop_probe` to find out whether they cut loops short
    driver      what a driver must do
    recording   commands with their memory and values, as data
"""
