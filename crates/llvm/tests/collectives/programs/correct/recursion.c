// The depth of a recursion is the same everywhere.

#include "../prelude.h"

int descend(int depth, int value) {
  if (depth == 0)
    return value;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
  return descend(depth - 1, value) + 1;
}

int main(int argc, char **argv) {
  START;
  FINISH(rank == 0 ? descend(size, 1) + 5 : descend(size, rank));
}
