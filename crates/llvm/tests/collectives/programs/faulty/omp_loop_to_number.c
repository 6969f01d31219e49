// The number of barriers depends on the thread.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
#pragma omp parallel
  for (int i = 0, n = omp_get_thread_num(); i <= n; i++) { // cause
#pragma omp barrier // warning
  }
}
