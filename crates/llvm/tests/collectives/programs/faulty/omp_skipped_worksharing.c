// One thread skips a loop that ends in an implicit barrier.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int squares[8];
#pragma omp parallel
  if (omp_get_thread_num() != 1) { // cause
#pragma omp for // warning
    for (int i = 0; i < 8; i++)
      squares[i] = i * i;
  }
  printf("%d\n", squares[0]);
}
