// One thread of each rank calls MPI.

#include "../prelude.h"

#include <omp.h>

int main(int argc, char **argv) {
  int rank, level, sum = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
#pragma omp parallel num_threads(2)
  {
    if (rank == 0) {
#pragma omp barrier
    }
#pragma omp single
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  }
  FINISH(sum);
}
