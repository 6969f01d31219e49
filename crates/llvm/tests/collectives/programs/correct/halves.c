// Each half of the ranks has collectives of its own.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm half;
  int value = rank;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  if (rank % 2 == 0) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, half);
    for (int i = 0; i < value; i++)
      MPI_Barrier(half);
  } else {
    MPI_Bcast(&value, 1, MPI_INT, 0, half);
  }
  MPI_Comm_free(&half);
  MPI_Barrier(WORLD);
  FINISH(value);
}
