// Only the first rank of each part reaches the part's barrier.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  MPI_Comm part;
  int local;
  MPI_Comm_split(WORLD, rank / 2, rank, &part);
  MPI_Comm_rank(part, &local);
  if (local == 0) // cause
    MPI_Barrier(part); // warning
  FINISH(local);
}
