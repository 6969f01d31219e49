// Each rank gets its own data from an exchange.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int out[4] = {0, 1, 2, 3}, in[4];
  MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
  if (in[0] == 0) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(in[0]);
}
