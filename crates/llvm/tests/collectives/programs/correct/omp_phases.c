// Threads do different work between common barriers.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int steps = 0, counts[4] = {0};
#pragma omp parallel
  {
    int me = omp_get_thread_num();
#pragma omp single
    steps = 2 + argc;
    for (int i = 0; i < steps; i++) {
      if (me % 2)
        counts[me]++;
#pragma omp barrier
    }
  }
  printf("%d %d\n", counts[0], counts[1]);
}
