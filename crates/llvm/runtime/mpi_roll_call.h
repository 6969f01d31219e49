/* Whether every rank has the runtime. */

#ifndef TRACERA_MPI_ROLL_CALL_H
#define TRACERA_MPI_ROLL_CALL_H

#include "mpi_job.h"

/* All ranks that have the runtime call it together, and get the same answer. */
INTERNAL bool tracera_all_are_present(void);

#endif
