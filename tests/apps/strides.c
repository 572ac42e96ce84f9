/* Uploads padded rows to planes.tmpl's objects, and checks what plain and filtered reads give. */
#define _DEFAULT_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "any_api.h"

static float value_at(int x, int row) { return (float)(40 * row + 8 * x); }

static int is_near(float a, float b) { return a - b < 1.1f && b - a < 1.1f; }

/* The last row has no padding, as in Android's planes, and reading past it would crash. */
static void upload(int object, int rows, size_t padding) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), cell_bytes = (size_t)k_pipeline()->objects[object].cell_bytes, stride = 5 * cell_bytes + padding;
  char *pages = (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *data = pages + page - ((size_t)rows * stride - padding);
  memset(pages, 255, page);
  CHECK(!mprotect(pages + page, page, PROT_NONE));
  for (int row = 0; row < rows; ++row) {
    for (int x = 0; x < 5; ++x) memset(data + (size_t)row * stride + (size_t)x * cell_bytes, (int)value_at(x, row), cell_bytes);
  }
  CHECK(TRY(upload_strided, object, data, stride));
  CHECK(!TRY(upload_strided, object, data, 5 * cell_bytes - 1) && SAYS("more than the stride"));
}

int main(void) {
  k_params params = k_defaults();
  const size_t paddings[] = {12, 0, 7};
  float cells[6][5][4], blends[3][5][4];
  CREATE(&params);
  for (int i = 0; i < 3; ++i) {
    upload(k_OBJECT_luma, 3, paddings[i]);
    upload(k_OBJECT_chroma, 3, paddings[i]);
    upload(k_OBJECT_layers, 6, paddings[i]);
    upload(k_OBJECT_rows, 6, paddings[i]);
    CALL(run, &params);
    CALL(download, k_OBJECT_cells, cells);
    CALL(download, k_OBJECT_blends, blends);
    for (int row = 0; row < 6; ++row) {
      for (int x = 0; x < 5; ++x) {
        const float *cell = cells[row][x], *blend = blends[row % 3][x], own = value_at(x, row % 3);
        CHECK(is_near(cell[0], own) && is_near(cell[1], own) && is_near(cell[2], value_at(x, row)) && is_near(cell[3], value_at(x, row)));
        CHECK(is_near(blend[0], (own + value_at((x + 1) % 5, row % 3)) / 2) && is_near(blend[1], x < 4 ? own + 4 : own));
        CHECK(is_near(100 * blend[2], x < 4 ? 100 * (float)x + 50 : 400) && is_near(100 * blend[3], 100 * (float)x));
      }
    }
  }
  return 0;
}
