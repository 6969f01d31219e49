// Two communicators are used in two orders.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  if (rank == 0) { // cause
    MPI_Barrier(WORLD); // warning
    puts("between");
    MPI_Barrier(copy);
  } else {
    MPI_Barrier(copy); // warning
    MPI_Barrier(WORLD);
  }
  FINISH(0);
}
