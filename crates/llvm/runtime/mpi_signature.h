/* Type signatures, in a form that ranks can compare. */

#ifndef TRACERA_MPI_SIGNATURE_H
#define TRACERA_MPI_SIGNATURE_H

#include "mpi_job.h"

/* How far a signature can be compared: MPI_BYTE only by its size, and MPI_PACKED not at all. */
enum blur { SHARP, SIZE_ONLY, OPAQUE };

/* A sequence of basic datatypes. Equal sequences have equal hashes, however they were built. */
struct signature {
  /* The hash is a polynomial, and `shift` is its base to the power of the length. */
  uint64_t hash, shift, length, bytes;
  /* The type of all elements, or MPI_DATATYPE_NULL if they differ. */
  MPI_Datatype element;
  enum blur blur;
};

INTERNAL void tracera_start_signatures(void);
/* Returns false if `type` is not a datatype. */
INTERNAL bool tracera_signature(MPI_Datatype type, struct signature *signature);
INTERNAL struct signature tracera_repeat(struct signature signature, uint64_t count);
INTERNAL struct signature tracera_append(struct signature first, struct signature second);

#endif
