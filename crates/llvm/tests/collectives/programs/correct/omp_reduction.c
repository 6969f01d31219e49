// A loop ends on the result of a reduction.

#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int total = 0;
#pragma omp parallel
  while (total < 100) {
#pragma omp barrier
#pragma omp for reduction(+ : total) schedule(dynamic)
    for (int i = 0; i < 10; i++)
      total += i;
  }
  printf("%d\n", total);
}
