// This hangs if starting the barrier waits for the other ranks.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Request request;
  int token = 5;
  if (rank == 1)
    MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Ibarrier(WORLD, &request);
  if (rank == 0)
    MPI_Ssend(&token, 1, MPI_INT, 1, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  FINISH(token);
}
