// Only the root gets the result of a reduction.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int one = 1, sum = 0;
  MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
  if (sum > 0) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(sum);
}
