// The loop ends on a value that all ranks agree on.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  double residual = 1 + rank, largest;
  int steps = 0;
  do {
    residual /= 2;
    steps++;
    MPI_Allreduce(&residual, &largest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  } while (largest > 0.1);
  FINISH(steps);
}
