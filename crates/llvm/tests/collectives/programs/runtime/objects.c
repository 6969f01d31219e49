/* The collectives of a window and of the file that the first argument names. Given a line's number as
 * well, rank 1 skips the call there. */

#include "../prelude.h"

#define SKIPPABLE(call) (rank == 1 && skipped == __LINE__ ? 0 : (call))

int main(int argc, char **argv) {
  START;
  int skipped = argc > 2 ? atoi(argv[2]) : 0, *memory, value = -1;
  MPI_Win window;
  /* In MPICH 4.0 a put into a window of 4 bytes is sometimes lost. */
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
  SKIPPABLE(MPI_Win_fence(0, window));

  MPI_File file;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Offset at = rank * sizeof(int);
  MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  SKIPPABLE(MPI_File_write_at_all(file, at, memory, 1, MPI_INT, MPI_STATUS_IGNORE));
  MPI_File_sync(file);
  MPI_File_set_view(file, at, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_read_all_begin(file, &value, 1, MPI_INT);
  MPI_File_read_all_end(file, &value, MPI_STATUS_IGNORE);
  MPI_File_iread_at_all(file, 0, &value, 1, MPI_INT, &request);
  MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  SKIPPABLE(MPI_File_close(&file));
  SKIPPABLE(MPI_Win_free(&window));
  FINISH(value);
}
