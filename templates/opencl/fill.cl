__kernel void fill(__global uint* words, uint word) { words[get_global_id(0)] = word; }
