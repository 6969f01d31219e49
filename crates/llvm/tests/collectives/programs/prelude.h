/* What the MPI test programs start and end with. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

/* MPICH turns buffering off, and then the lines of different ranks can mix. */
static char line_buffer[BUFSIZ];

#define START                                                                                      \
  int rank = -1, size = -1;                                                                        \
  MPI_Init(&argc, &argv);                                                                          \
  setvbuf(stdout, line_buffer, _IOLBF, sizeof line_buffer);                                        \
  MPI_Comm_rank(WORLD, &rank);                                                                     \
  MPI_Comm_size(WORLD, &size)

#define FINISH(value) (printf("rank %d: %d\n", rank, (int)(value)), MPI_Finalize())
