/* A correct program in which all ranks wait, and yet it goes on: a thread frees rank 1 once the file
 * that the argument names has something in it. */

#include "../prelude.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static void *release(void *path) {
  for (struct stat file; stat(path, &file) || file.st_size == 0;)
    usleep(20000);
  MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
  return NULL;
}

int main(int argc, char **argv) {
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  setvbuf(stdout, line_buffer, _IOLBF, sizeof line_buffer);
  MPI_Comm_rank(WORLD, &rank);
  pthread_t thread;
  if (rank == 0)
    pthread_create(&thread, NULL, release, argv[1]);
  else
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  if (rank == 0)
    pthread_join(thread, NULL);
  FINISH(0);
}
