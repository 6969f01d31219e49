#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Request request;
  MPI_Bcast_init(&size, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
  if (rank == 0) { // cause
    MPI_Start(&request); // warning
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  FINISH(0);
}
