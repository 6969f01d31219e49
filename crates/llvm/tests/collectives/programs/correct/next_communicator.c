#include "../prelude.h"

static int turn;

/* Gives each kind of communicator in turn, or null to the ranks that it leaves out. */
__attribute__((noinline)) int next(MPI_Comm *comm, int rank, int size) {
  int done;
  do {
    MPI_Comm half = MPI_COMM_NULL;
    *comm = MPI_COMM_NULL;
    switch (turn) {
    case 0:
      *comm = WORLD;
      break;
    case 1:
      MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, rank, comm);
      break;
    case 2:
      MPI_Comm_split(WORLD, rank < size - 1, rank, comm);
      if (rank >= size - 1) {
        MPI_Comm_free(comm);
        *comm = MPI_COMM_NULL;
      }
      break;
    case 3:
      MPI_Comm_split(WORLD, rank == 2 ? MPI_UNDEFINED : rank > 0, rank, &half);
      if (rank != 2)
        MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, comm);
      break;
    default:
      turn = -1;
    }
    if (*comm != MPI_COMM_NULL) {
      MPI_Comm_size(*comm, &done);
    } else {
      fflush(stdout);
      done = 1;
    }
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LAND, WORLD);
    turn++;
    if (half != MPI_COMM_NULL)
      MPI_Comm_free(&half);
  } while (!done);
  return turn;
}

int main(int argc, char **argv) {
  START;
  int count = 0, members;
  for (MPI_Comm comm; next(&comm, rank, size);) {
    if (comm == MPI_COMM_NULL)
      continue;
    MPI_Comm_size(comm, &members);
    MPI_Barrier(comm);
    count += members;
  }
  FINISH(count);
}
