// One thread opens a region with barriers of its own.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int count = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) {
#pragma omp parallel num_threads(2) reduction(+ : count)
      {
#pragma omp barrier
        count++;
      }
    }
#pragma omp barrier
  }
  printf("%d\n", count);
}
