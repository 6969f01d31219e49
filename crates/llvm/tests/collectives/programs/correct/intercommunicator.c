// Two halves reduce across an intercommunicator.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm half, across;
  int sum = 0;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &across);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, across);
  FINISH(sum);
}
