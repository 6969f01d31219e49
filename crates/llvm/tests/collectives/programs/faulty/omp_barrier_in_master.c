// A function with a barrier is called from a master construct.

#include <omp.h>
#include <stdio.h>

void publish(void) {
  puts("published");
#pragma omp barrier // warning
}

int main(int argc, char **argv) {
#pragma omp parallel
  {
#pragma omp master // cause
    publish();
  }
}
