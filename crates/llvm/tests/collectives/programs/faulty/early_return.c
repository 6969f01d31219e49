// A helper returns before its collective when it has no work.

#include "../prelude.h"

static int total(int work) {
  if (work == 0) // cause
    return 0;
  MPI_Allreduce(MPI_IN_PLACE, &work, 1, MPI_INT, MPI_SUM, WORLD); // warning
  return work;
}

int main(int argc, char **argv) {
  START;
  FINISH(total(rank * 10));
}
