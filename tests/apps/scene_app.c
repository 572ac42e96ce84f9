/* Fills scene.tmpl's structs by their C names, and checks the results by those names too. */
#include "any_api.h"

int main(void) {
  k_params params = k_defaults();
  k_Particle particles[3], tally;
  float bones[2][4][4] = {{{0}}};
  CHECK(params.camera.lights[1].on && params.camera.far_ == 100.0f && params.limits.count == 5);
  CHECK(params.camera.turn[1][1] == 2.0f && params.extra[1].falloff[1] == 0.0f);
  params.limits.count = 3;
  CHECK(gpushade_bytes(k_pipeline(), &params, k_OBJECT_particles) == sizeof particles);
  CHECK(gpushade_bytes(k_pipeline(), &params, k_OBJECT_bones) == sizeof bones);
  memset(particles, 0, sizeof particles);
  for (int i = 0; i < 3; ++i) {
    particles[i].pos[0] = (float)i;
    particles[i].new_ = i;
    bones[0][i][i] = bones[1][i][i] = 1.0f;
  }
  bones[1][3][2] = 8.0f; /* the last column moves along z */

  CREATE(&params);
  CALL(upload, k_OBJECT_bones, bones);
  CALL(upload, k_OBJECT_particles, particles);
  CALL(run, &params);
  CALL(download, k_OBJECT_particles, particles);
  CALL(download, k_OBJECT_tally, &tally);
  CHECK(particles[2].pos[0] == 4.0f && particles[1].pos[2] == 16.0f && particles[2].new_ == 2);
  CHECK(particles[0].auto_ == 10.5f && particles[1].auto_ == 4.0f && tally.new_ == -7);
  CHECK(particles[1].frame[1][2] == 6.0f && particles[1].frame[0][2] == 0.0f);

  params.camera.near_ = 1.5f;
  params.camera.length = 9u;
  params.extra[1].colour[2] = 20.0f;
  CALL(run, &params);
  CALL(download, k_OBJECT_particles, particles);
  CALL(download, k_OBJECT_tally, &tally);
  CHECK(particles[0].auto_ == 11.5f && particles[1].auto_ == 24.0f && tally.new_ == -9);
  return 0;
}
