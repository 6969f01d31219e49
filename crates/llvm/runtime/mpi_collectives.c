/* Takes the place of MPI's collectives, through its profiling interface. Each is checked, and then
 * called with the program's own arguments. So code that was compiled without checks takes part. */

#include "mpi_runtime.h"

enum { FILE_OPEN = 39 };

#define LIST(...) __VA_ARGS__

/* The words of the last column of the table. */
#define NOTHING .shape = NO_DATA
#define ROOTED(how) .shape = how, .has_root = true, .root = root
#define OP .has_op = true, .op = op
#define IN_PLACE(buffer) .in_place = buffer == MPI_IN_PLACE
#define ONE(n, datatype) {.count = n, .type = datatype}
#define EACH(n, datatype) {.counts = n, .count_size = sizeof *n, .type = datatype}
#define TYPED(n, datatypes)                                                                        \
  {.counts = n, .count_size = sizeof *n, .types = datatypes, .has_types = true}

/* Follows up a collective that has given `request`, if it succeeded and was checked. */
static int follow(int result, uint64_t ticket, int colour, const MPI_Request *request, MPI_Comm comm) {
  if (colour == FILE_OPEN)
    tracera_job.has_polled_requests = true;
  if (result != MPI_SUCCESS || !ticket)
    return result;
  if (request)
    tracera_attach(ticket, *request);
#if MPI_VERSION >= 4
  if (colour >= PERSISTENT)
    tracera_escort(*request, comm);
#endif
  return result;
}

#define DEFINE(colour, name, request, parameters, values, agreed)                                  \
  int MPI_##name parameters {                                                                      \
    uint64_t ticket = 0;                                                                           \
    int result = tracera_check(colour, __func__, comm, &(struct arguments){LIST agreed}, &ticket); \
    return result ? result : follow(PMPI_##name values, ticket, colour, request, comm);            \
  }

#define BLOCKS(colour, name, ...) DEFINE(colour, name, NULL, __VA_ARGS__)
#define GOES_AHEAD(colour, name, parameters, values, agreed)                                       \
  DEFINE(colour + NON_BLOCKING, name, request, (LIST parameters, MPI_Request * request),           \
         (LIST values, request), agreed)
#define IS_KEPT(colour, name, parameters, values, agreed)                                          \
  DEFINE(colour + PERSISTENT, name, request,                                                       \
         (LIST parameters, MPI_Info info, MPI_Request * request), (LIST values, info, request),    \
         agreed)

/* The forms of MPI 3. */
#define COUNT int
#define OFFSET int
#define SINGLE(colour, name, other, ...) BLOCKS(colour, name, __VA_ARGS__)
#define PAIR(colour, name, other, ...)                                                             \
  BLOCKS(colour, name, __VA_ARGS__) GOES_AHEAD(colour, other, __VA_ARGS__)
#define PAIR_4 SINGLE
#define WIDE SINGLE
#define PERSISTS PAIR
#define COUNTED PAIR
#define ROW(kind, ...) kind(__VA_ARGS__)
#include "mpi_collectives.def"
#undef ROW

#if MPI_VERSION >= 4
/* Those that MPI 4 adds with the same counts. */
#define NEW_SINGLE(...)
#define NEW_PAIR(...)
#define NEW_WIDE(...)
#define NEW_PAIR_4(colour, name, other, ...) GOES_AHEAD(colour, other, __VA_ARGS__)
#define NEW_PERSISTS(colour, name, other, ...) IS_KEPT(colour, name##_init, __VA_ARGS__)
#define NEW_COUNTED NEW_PERSISTS
#define ROW(kind, ...) NEW_##kind(__VA_ARGS__)
#include "mpi_collectives.def"
#undef ROW

/* And those with large counts. */
#undef COUNT
#undef OFFSET
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#define LARGE_SINGLE(...)
#define LARGE_PAIR(...)
#define LARGE_PAIR_4(...)
#define LARGE_PERSISTS(...)
#define LARGE_WIDE(colour, name, other, ...) BLOCKS(colour, name##_c, __VA_ARGS__)
#define LARGE_COUNTED(colour, name, other, ...)                                                    \
  PAIR(colour, name##_c, other##_c, __VA_ARGS__) IS_KEPT(colour, name##_init_c, __VA_ARGS__)
#define ROW(kind, ...) LARGE_##kind(__VA_ARGS__)
#include "mpi_collectives.def"
#endif
