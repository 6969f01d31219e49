/* Correct uses of requests that a hold could turn into a hang. It needs 3 ranks or more. */

#include "../prelude.h"

#include <unistd.h>

enum { MANY = 300 };

int main(int argc, char **argv) {
  START;
  int token = 0, sum = 0;
  MPI_Request requests[MANY];

  /* Open MPI gives one handle to all that is complete at once. Rank 0 waits only for what is local. */
  if (rank == 1)
    MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Ibcast(&token, 0, MPI_INT, 0, WORLD, &requests[0]);
  MPI_Ibarrier(MPI_COMM_SELF, &requests[1]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  if (rank == 0)
    MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

  /* Rank 0 must pass on the claims of the last rank, but it is in a call that the runtime cannot see. */
  if (rank == size - 1)
    usleep(100000);
  MPI_Ibarrier(WORLD, requests);
  if (rank == 0)
    PMPI_Recv(&token, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  if (rank == 1)
    MPI_Send(&token, 1, MPI_INT, 0, 0, WORLD);

  /* Many at once, completed in every way. */
  int values[MANY], indices[MANY], count, is_done = 0;
  for (int i = 0; i < MANY; i++)
    MPI_Iallreduce(&rank, &values[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
  MPI_Waitany(MANY, requests, indices, MPI_STATUS_IGNORE);
  MPI_Waitsome(MANY / 2, requests, &count, indices, MPI_STATUSES_IGNORE);
  while (!is_done)
    MPI_Testall(MANY / 2, requests, &is_done, MPI_STATUSES_IGNORE);
  MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < MANY; i++)
    sum += values[i];

  /* Two communicators of the same ranks are told apart, however they were made. */
  MPI_Group all;
  MPI_Comm made[2];
  MPI_Comm_group(WORLD, &all);
  for (int i = 0; i < 2; i++)
    MPI_Comm_create_group(WORLD, all, 0, &made[i]);
  if (rank % 2)
    MPI_Ibarrier(made[0], &requests[0]);
  MPI_Ibcast(&token, 1, MPI_INT, 0, made[1], &requests[1]);
  if (rank % 2 == 0)
    MPI_Ibarrier(made[0], &requests[0]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Comm_free(&made[0]);
  MPI_Comm_free(&made[1]);
  MPI_Group_free(&all);
  FINISH(sum);
}
