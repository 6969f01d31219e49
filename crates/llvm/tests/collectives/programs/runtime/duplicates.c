/* Collectives on a communicator while MPI_Comm_idup of it is pending. Open MPI starts collectives of
 * its own on the parent then. In turn `n`, rank `r` finishes the duplicate after n * r of them. */

#include "../prelude.h"

#include <unistd.h>

int main(int argc, char **argv) {
  START;
  int total = 0;
  for (int turn = 0; turn < 4; turn++) {
    MPI_Comm copy;
    MPI_Request duplicating;
    MPI_Comm_idup(WORLD, &copy, &duplicating);
    for (int call = 0, sum; call < 4; call++, total += sum) {
      /* A wait could block, and the others are allowed to be in a barrier. */
      for (int tries = 0, is_done; call == turn * rank && tries < 1000; tries++)
        MPI_Test(&duplicating, &is_done, MPI_STATUS_IGNORE);
      MPI_Barrier(WORLD);
      MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    }
    MPI_Wait(&duplicating, MPI_STATUS_IGNORE);
    /* With an argument, to show that the duplicate is checked. */
    MPI_Bcast(&total, 1, MPI_INT, argc > 1 ? rank : 0, copy);
    MPI_Comm_free(&copy);
  }

  /* Open MPI keeps these in order only if it does not advance between the calls. The naps let the
   * other ranks' messages arrive. */
  enum { MANY = 4 };
  MPI_Comm copies[MANY];
  MPI_Request requests[2 * MANY], done;
  int sums[MANY];
  for (int i = 0; i < MANY; i++) {
    MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
    usleep(rank * 2000);
    MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &done);
    MPI_Wait(&done, MPI_STATUS_IGNORE);
    MPI_Iallreduce(&rank, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[MANY + i]);
  }
  MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < MANY; i++) {
    total += sums[i];
    MPI_Comm_free(&copies[i]);
  }

  /* A blocking call that makes a communicator uses the parent in the same way as they do. */
  for (int turn = 0; turn < 20; turn++) {
    for (int i = 1; i < MANY; i++)
      MPI_Comm_idup(WORLD, &copies[i], &requests[i]);
    MPI_Comm_dup(WORLD, &copies[0]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
      MPI_Comm_free(&copies[i]);
  }
  FINISH(total);
}
