/* Places in the program, and the text of a report. Every checked program links this file. */

#define _GNU_SOURCE

#include "report.h"

#include "callers.h"

#include <execinfo.h>
#include <stdarg.h>

#pragma weak tracera_warnings

/* How many frames the runtime itself, and MPI, may have above the program's. */
enum { OWN_FRAMES = 16 };

_Thread_local struct departure tracera_departure;

/* An abort ends the job and leaves nobody waiting, so there is nothing to check. */
void check_collective_return(int colour, const char *name, int line, const char *warning,
                             const char *file, int way, int status) {
  if (way == ABORT)
    return;
  struct site *site = way == FINALIZE ? &tracera_departure.finalize : &tracera_departure.exit;
  *site = (struct site){colour, name, line, warning, file, .callers = {CALLER}};
  tracera_trace(site);
  if (way == EXIT)
    tracera_departure.status = status;
}

void tracera_trace(struct site *site) {
  if (site->traced)
    return;
  void *frames[OWN_FRAMES + MAX_CALLERS];
  int count = backtrace(frames, OWN_FRAMES + MAX_CALLERS), first = 0;
  while (first < count && frames[first] != site->callers[0])
    first++;
  for (int i = first < count ? first : 0; i < count && site->traced < MAX_CALLERS; i++)
    site->callers[site->traced++] = frames[i];
}

void tracera_append_text(char *text, size_t size, const char *format, ...) {
  size_t used = strlen(text);
  va_list values;
  va_start(values, format);
  vsnprintf(text + used, size - used, format, values);
  va_end(values);
}

void *tracera_allocate(size_t size) {
  void *memory = malloc(size ? size : 1);
  if (!memory) {
    fputs("tracera: out of memory in a check of collectives\n", stderr);
    abort();
  }
  return memory;
}

/* The warning that came with the check or, failing that, the one that the link gave its place. */
static const char *warning_at(const struct site *site) {
  if (site->warning && *site->warning)
    return site->warning;
  const char *const *warning = tracera_warnings;
  if (!warning || !site->file)
    return "";
  char start[512];
  snprintf(start, sizeof start, "%s:%d: warning: %s ", site->file, site->line, site->name);
  while (*warning && strncmp(*warning, start, strlen(start)))
    warning++;
  return *warning ? *warning : "";
}

void tracera_describe(struct record *record, int who, const struct site *site, const char *object) {
  *record = (struct record){.who = who, .line = site->file ? site->line : 0};
  snprintf(record->what, sizeof record->what, "%s", site->name);
  if (object)
    tracera_append_text(record->what, sizeof record->what, " on %s", object);
  if (site->file)
    tracera_append_text(record->what, sizeof record->what, " at %s:%d", site->file, site->line);
  snprintf(record->warning, sizeof record->warning, "%s", warning_at(site));
  spell_callers(record, site);
}

static int compare_places(const struct record *a, const struct record *b) {
  int order = strcmp(a->what, b->what);
  return order ? order : strcmp(a->callers, b->callers);
}

static int by_place(const void *left, const void *right) {
  const struct record *a = left, *b = right;
  int order = compare_places(a, b);
  return order ? order : a->who - b->who;
}

/* Names the callers once for all who have the same, and sorts the records by the result. */
static void name_all_callers(struct record *records, int count) {
  qsort(records, count, sizeof *records, by_place);
  for (int start = 0, end; start < count; start = end) {
    for (end = start + 1; end < count && !compare_places(&records[start], &records[end]);)
      end++;
    name_callers(&records[start]);
    for (int i = start + 1; i < end; i++)
      strcpy(records[i].callers, records[start].callers);
  }
  qsort(records, count, sizeof *records, by_place);
}

/* The records of those who reached the same call. */
struct run {
  const struct record *first;
  int count;
};

static int by_first_member(const void *left, const void *right) {
  const struct run *a = left, *b = right;
  return a->first->who - b->first->who;
}

/* Prints "ranks 0, 2, 4-7". */
static void print_members(FILE *out, const char *noun, struct run run) {
  fprintf(out, "%s%s ", noun, run.count > 1 ? "s" : "");
  for (int start = 0, end; start < run.count; start = end) {
    for (end = start + 1; end < run.count && run.first[end].who == run.first[end - 1].who + 1;)
      end++;
    fprintf(out, "%s%d", start ? ", " : "", run.first[start].who);
    if (end - start > 1)
      fprintf(out, "-%d", run.first[end - 1].who);
  }
}

void tracera_report(const char *headline, const char *noun, struct record *records, int count) {
  name_all_callers(records, count);
  struct run *runs = tracera_allocate(count * sizeof *runs);
  int run_count = 0;
  for (int i = 0; i < count; i++) {
    if (i == 0 || compare_places(&records[i], &records[i - 1]))
      runs[run_count++] = (struct run){&records[i], 0};
    runs[run_count - 1].count++;
  }
  qsort(runs, run_count, sizeof *runs, by_first_member);

  /* One write keeps the report in one piece among the output of other ranks. */
  char *text = NULL;
  size_t length = 0;
  FILE *buffer = open_memstream(&text, &length), *out = buffer ? buffer : stderr;
  fprintf(out, "tracera: %s\n", headline);
  for (int i = 0; i < run_count; i++) {
    fputs("  ", out);
    print_members(out, noun, runs[i]);
    fprintf(out, " reached %s\n%s", runs[i].first->what, runs[i].first->callers);
  }
  for (int i = 0; i < run_count; i++) {
    const char *warning = runs[i].first->warning;
    int is_new = *warning;
    for (int j = 0; j < i && is_new; j++)
      is_new = strcmp(warning, runs[j].first->warning);
    if (is_new)
      fprintf(out, "%s\n", warning);
  }
  if (buffer && fclose(buffer) == 0)
    fwrite(text, 1, length, stderr);
  fflush(stderr);
  free(text);
  free(runs);
}
