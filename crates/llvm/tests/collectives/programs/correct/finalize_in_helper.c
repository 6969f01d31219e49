// Spare ranks finalize and exit early.

#include "../prelude.h"

static void dismiss_if_spare(int rank) {
  if (rank > 1) {
    MPI_Finalize();
    exit(0);
  }
}

int main(int argc, char **argv) {
  START;
  MPI_Barrier(WORLD);
  dismiss_if_spare(rank);
  FINISH(0);
}
