/* Prints the microseconds that some calls take: the least mean of several batches. With an
 * argument it times OpenMP instead of MPI. */

#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum { BATCHES = 7, CALLS = 20000 };

#define TIME(name, prints, ...)                                                                    \
  do {                                                                                             \
    double least = 1e9;                                                                            \
    for (int batch = 0; batch < BATCHES; batch++) {                                                \
      double start = omp_get_wtime();                                                              \
      for (int call = 0; call < CALLS; call++) {                                                   \
        __VA_ARGS__;                                                                               \
      }                                                                                            \
      double mean = (omp_get_wtime() - start) / CALLS;                                             \
      least = mean < least ? mean : least;                                                         \
    }                                                                                              \
    if (prints)                                                                                    \
      printf("%s=%.2f\n", name, least * 1e6);                                                      \
  } while (0)

int main(int argc, char **argv) {
  if (argc > 1) {
#pragma omp parallel
    TIME("OpenMP barrier", omp_get_thread_num() == 0, _Pragma("omp barrier"));
    return 0;
  }
  int rank, value = 0, sum;
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  TIME("`MPI_Barrier`", !rank, MPI_Barrier(world));
  TIME("`MPI_Allreduce` of one `int`", !rank, MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, world));
  TIME("`MPI_Ibarrier` and `MPI_Wait`", !rank, MPI_Ibarrier(world, &request),
       MPI_Wait(&request, MPI_STATUS_IGNORE));
  TIME("`MPI_Sendrecv` of one `int`", !rank,
       MPI_Sendrecv(&value, 1, MPI_INT, !rank, 0, &sum, 1, MPI_INT, !rank, 0, world, MPI_STATUS_IGNORE));
  MPI_Finalize();
}
