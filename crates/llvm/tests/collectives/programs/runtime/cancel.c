/* Regions that are cancelled, for OMP_CANCELLATION=true. An argument names a fault to make afterwards:
 * a barrier for one thread, or one that is called in a critical or an ordered region. */

#include <omp.h>
#include <stdio.h>
#include <string.h>

static void meet(void) {
#pragma omp barrier
}

int main(int argc, char **argv) {
  const char *fault = argc > 1 ? argv[1] : "";
  _Atomic int passed = 0;
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < 100; i++) {
#pragma omp cancel for if (i == 7)
    }
#pragma omp sections
    {
#pragma omp section
      {
#pragma omp cancel sections
      }
    }
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#pragma omp barrier
    passed++;
  }

#pragma omp parallel
  {
#pragma omp critical
    {
      if (!strcmp(fault, "critical"))
        meet();
      /* The barriers of a new team are its own. */
#pragma omp parallel num_threads(2)
      meet();
    }
#pragma omp for ordered nowait
    for (int i = 0; i < 8; i++) {
#pragma omp ordered
      if (!strcmp(fault, "ordered"))
        meet();
    }
    if (!strcmp(fault, "alone") && omp_get_thread_num() == 0)
      meet();
  }
  printf("%d\n", passed);
}
