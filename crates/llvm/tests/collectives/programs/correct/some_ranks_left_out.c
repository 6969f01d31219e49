// Ranks outside a communicator get a null one.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm workers, first;
  MPI_Group world, group;
  int value = rank, zero = 0;
  MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 1, rank, &workers);
  if (rank != 0)
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, workers);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 1, &zero, &group);
  MPI_Comm_create(WORLD, group, &first);
  if (first != MPI_COMM_NULL)
    MPI_Barrier(first);
  if (rank == 1)
    MPI_Barrier(MPI_COMM_SELF);
  FINISH(value);
}
