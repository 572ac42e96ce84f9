/* For each line of standard input, a renderer string: prints what k.h takes it for, and the variant that it gets. */
#include <stdio.h>

#include "k.h"

int main(int argc, char **argv) {
  static char renderer[100000];
  while (fgets(renderer, sizeof renderer, stdin)) {
    renderer[strcspn(renderer, "\n")] = 0;
    const gpushade_identity device = gpushade_identify(renderer);
    const gpushade_pipeline *pipeline = argc == 3 ? k_variant_for(renderer, argv[1], argv[2]) : k_pipeline_for(renderer);
    printf("%s\t%s\t%s\t%s\n", device.vendor, device.family, device.model, pipeline ? pipeline->hash : "none");
  }
  return k_pipeline_for(NULL) != k_pipeline();
}
