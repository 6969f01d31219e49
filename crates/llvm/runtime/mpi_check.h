/* Checks that go on while the rank does other things. The caller holds the lock. */

#ifndef TRACERA_MPI_CHECK_H
#define TRACERA_MPI_CHECK_H

#include "mpi_failure.h"

INTERNAL void tracera_start_checks(void);
/* Starts the check of `call`, whose members and summary it fills in. Returns its ticket, or 0 if the
 * call is bound to fail before it involves another rank. If the check `is_awaited`, the caller must
 * call tracera_conclude until that succeeds. */
INTERNAL uint64_t tracera_begin_check(struct channel *channel, struct call *call,
                                      const struct arguments *arguments, bool is_awaited);
/* Advances the checks, and ends the job if one fails that nobody awaits. */
INTERNAL void tracera_poll_checks(void);
/* Whether an awaited check has passed. Ends the job if it has failed. */
INTERNAL bool tracera_conclude(uint64_t ticket);
/* The call whose check has `ticket`, if that is unfinished, and otherwise null. */
INTERNAL const struct call *tracera_pending_call(uint64_t ticket);
/* The ticket of some unfinished check, or 0. */
INTERNAL uint64_t tracera_any_pending(void);
/* To be called once all ranks have finished all their checks. */
INTERNAL void tracera_stop_checks(void);

#endif
