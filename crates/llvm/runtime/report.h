/* Places in the program, and the text of a report. */

#ifndef TRACERA_REPORT_H
#define TRACERA_REPORT_H

#include "runtime.h"

#include <stddef.h>

enum { MAX_CALLERS = 16 };

/* In a function that the program calls, where that call returns to. */
#define CALLER __builtin_return_address(0)

/* A call in the program. The file is null if the call is in a module without checks. */
struct site {
  int colour;
  const char *name;
  int line;
  const char *warning;
  const char *file;
  /* The return address of the call, if it is known. Those further out follow once it is traced. */
  void *callers[MAX_CALLERS];
  int traced;
};

/* What one rank or thread reached. It is sent between ranks, so it holds no pointers. */
struct record {
  /* The rank in MPI_COMM_WORLD, or the thread's number. */
  int who;
  /* The exit status that it was leaving with, or 0. */
  int status;
  int line;
  char what[512];
  char warning[1024];
  /* A line for each caller, with its address and its executable or library. */
  char callers[2048];
};

/* What this thread has last told check_collective_return of. A name is null until it has. */
struct departure {
  struct site finalize, exit;
  int status;
};
INTERNAL extern _Thread_local struct departure tracera_departure;

/* Finds the callers of `site`, unless that has been done. The thread must still be in the call. */
INTERNAL void tracera_trace(struct site *site);

/* `object` is the communicator in words, or null. */
INTERNAL void tracera_describe(struct record *record, int who, const struct site *site,
                               const char *object);
/* Appends to the string in `text`, as far as its `size` allows. */
INTERNAL void tracera_append_text(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define MISMATCH "error: collective mismatch: "

/* Prints the report to standard error, and spoils `records`. `noun` is "rank" or "thread". */
INTERNAL void tracera_report(const char *headline, const char *noun, struct record *records,
                             int count);

/* As malloc, but ends the process if there is no memory. */
INTERNAL void *tracera_allocate(size_t size);

#endif
