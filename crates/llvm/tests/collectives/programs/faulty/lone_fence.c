// Only one rank fences.

#include "../prelude.h"

int main(int argc, char **argv) {
  START;
  int *memory;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
  if (rank == 0) // cause
    MPI_Win_fence(0, window); // warning
  MPI_Barrier(WORLD);
  MPI_Win_free(&window);
  FINISH(0);
}
