// Each rank leaves the loop on its own residual.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  double residual = 1 + 100.0 * rank, largest;
  while (1) {
    residual /= 2;
    MPI_Allreduce(&residual, &largest, 1, MPI_DOUBLE, MPI_MAX, WORLD); // warning
    if (residual < 0.1) // cause
      break;
  }
  FINISH(largest);
}
