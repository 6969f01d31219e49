// What each half agrees on is no reason to call the world.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm half;
  int first = rank;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Bcast(&first, 1, MPI_INT, 0, half);
  if (first == 0) // cause
    MPI_Barrier(WORLD); // warning
  FINISH(first);
}
