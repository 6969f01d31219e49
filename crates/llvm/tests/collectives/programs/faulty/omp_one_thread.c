// Only the first thread reaches the barrier.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
#pragma omp parallel
  if (omp_get_thread_num() == 0) { // cause
#pragma omp barrier // warning
  }
}
