/* Linked into a correct program, this gets it a warning, and so checks, without ever running. */

#ifdef WITH_MPI
#include <mpi.h>

void never_called(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Barrier(MPI_COMM_WORLD);
}
#else
#include <omp.h>

void never_called(void) {
  if (omp_get_thread_num() == 0) {
#pragma omp barrier
  }
}
#endif
