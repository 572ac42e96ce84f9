// What a kernel's attributes give it. `Tables` is metal_host.py's too.
#pragma once
#include <metal_stdlib>

struct Tables {
  device void* buffers[31];
  ulong buffer_bytes[31];
  metal::texels textures[128];
  int samplers[16];
  uint groups[3], group_size[3];
};

struct Arguments {
  typedef metal::uint3 uint3;
  device Tables* tables;
  uint group, index;

  static uint3 whole(device uint* v) { return uint3(v[0], v[1], v[2]); }
  static uint3 place(uint i, uint3 in) { return uint3(i % in.x, i / in.x % in.y, i / in.x / in.y); }

  // Metal's validation refuses a buffer that is shorter than its type.
  template <class T> device T& buffer(int i) {
    if (tables->buffer_bytes[i] < sizeof(T)) __builtin_trap();
    return *(device T*)tables->buffers[i];
  }
  template <class T> T texture(int i) { return metal::as_type<T>(tables->textures[i]); }
  template <class T> T sampler(int i) { return T{tables->samplers[i]}; }
  uint thread_index_in_threadgroup() { return index; }
  uint3 thread_position_in_threadgroup() { return place(index, whole(tables->group_size)); }
  uint3 threadgroups_per_grid() { return whole(tables->groups); }
  uint3 threadgroup_position_in_grid() { return place(group, threadgroups_per_grid()); }
  uint3 thread_position_in_grid() {
    return threadgroup_position_in_grid() * whole(tables->group_size) + thread_position_in_threadgroup();
  }
};
