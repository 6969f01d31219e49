// A barrier does not match its non-blocking form.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) // cause
    MPI_Ibarrier(WORLD, &request); // warning
  else
    MPI_Barrier(WORLD); // warning
  for (int done = 0; !done;)
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  FINISH(0);
}
