/* What instrument-collectives calls, and what the files of the runtime share.
 *
 * Every check gets the collective's colour, its name, its line (-1 without debug info), the
 * compiler's warning about it (empty if there is none) and its file. */

#ifndef TRACERA_RUNTIME_H
#define TRACERA_RUNTIME_H

#include <stdint.h>
#include <stdio.h>

#define INTERNAL __attribute__((visibility("hidden")))

/* The colours are those of src/collectives/catalog.rs. */
enum {
  LEAVING = 0,
  NON_BLOCKING = 100,
  PERSISTENT = 150,
  START = 198,
  FIRST_OPENMP = 200,
  REDUCE_NOWAIT = 203
};

enum way { FINALIZE, EXIT, ABORT };

void check_collective_MPI(int colour, const char *name, int line, const char *warning,
                          const char *file, uintptr_t comm);
void check_collective_OMP(int colour, const char *name, int line, const char *warning,
                          const char *file);
void check_collective_return(int colour, const char *name, int line, const char *warning,
                             const char *file, int way, int status);

/* The warnings of the analysis at link time, ended by a null. tracera-cc defines it. */
INTERNAL extern const char *const tracera_warnings[];

/* A call in the program. The file is null if the call is in a module without checks. */
struct site {
  int colour;
  const char *name;
  int line;
  const char *warning;
  const char *file;
};

/* What one rank or thread reached. It is sent between ranks, so it holds no pointers. */
struct record {
  /* The rank in MPI_COMM_WORLD, or the thread's number. */
  int who;
  /* The exit status that it was leaving with, or 0. */
  int status;
  char what[512];
  char warning[1024];
};

/* `comm` is the communicator in words, or null. */
INTERNAL void tracera_describe(struct record *record, int who, const struct site *site,
                               const char *comm);

#define MISMATCH "error: collective mismatch: "

/* Prints the report to standard error, sorting `records`. `noun` is "rank" or "thread". */
INTERNAL void tracera_report(const char *headline, const char *noun, struct record *records,
                             int count);

/* As malloc, but ends the process if there is no memory. */
INTERNAL void *tracera_allocate(size_t size);

/* The MPI side of check_collective_return, in programs that link it. */
INTERNAL void tracera_mpi_leave(const struct site *site, enum way way, int status);

#endif
