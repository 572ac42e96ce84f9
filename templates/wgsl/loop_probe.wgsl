// Counts to the square of what the buffer holds, unless the driver cuts loops short.
@group(0) @binding(0) var<storage, read_write> count: i32;

@compute @workgroup_size(1)
fn main() {
  let side = count;
  var total = 0;
  for (var y = 0; y < side; y++) {
    for (var x = 0; x < side; x++) { total++; }
  }
  count = total;
}
