/* The text of a report, and the check before leaving. Every checked program links this file. */

#define _POSIX_C_SOURCE 200809L

#include "runtime.h"

#include <stdlib.h>
#include <string.h>

#pragma weak tracera_mpi_leave
#pragma weak tracera_warnings

void check_collective_return(int colour, const char *name, int line, const char *warning,
                             const char *file, int way, int status) {
  struct site site = {colour, name, line, warning, file};
  if (tracera_mpi_leave)
    tracera_mpi_leave(&site, (enum way)way, status);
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

void tracera_describe(struct record *record, int who, const struct site *site, const char *comm) {
  char place[320] = "";
  if (site->file)
    snprintf(place, sizeof place, " at %s:%d", site->file, site->line);
  *record = (struct record){.who = who};
  snprintf(record->what, sizeof record->what, "%s%s%s%s", site->name, comm ? " on " : "",
           comm ? comm : "", place);
  snprintf(record->warning, sizeof record->warning, "%s", warning_at(site));
}

static int by_text(const void *left, const void *right) {
  const struct record *a = left, *b = right;
  int order = strcmp(a->what, b->what);
  return order ? order : a->who - b->who;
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
  qsort(records, count, sizeof *records, by_text);
  struct run *runs = tracera_allocate(count * sizeof *runs);
  int run_count = 0;
  for (int i = 0; i < count; i++) {
    if (i == 0 || strcmp(records[i].what, records[i - 1].what))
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
    fprintf(out, " reached %s\n", runs[i].first->what);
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
