/* Turns return addresses into functions and lines, for report.c alone.
 *
 * Each rank spells its addresses as offsets into files, which mean the same in any process. The one
 * that reports then asks addr2line. Nothing here runs until a check has failed. */

#include "report.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct address_search {
  uintptr_t address;
  struct record *record;
};

/* Their frames say nothing of the program, even where their debug info is installed. */
static bool is_system_library(const char *path) {
  static const char *const names[] = {"/libc.so", "/libomp.so", "/libmpi.so", "/libmpich.so",
                                      "/libopen-pal.so"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strstr(path, names[i]))
      return true;
  return false;
}

static int spell_if_inside(struct dl_phdr_info *file, size_t size, void *state) {
  (void)size;
  struct address_search *search = state;
  uintptr_t offset = search->address - file->dlpi_addr;
  for (int i = 0; i < file->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz)
      continue;
    char *path = realpath(*file->dlpi_name ? file->dlpi_name : "/proc/self/exe", NULL);
    if (path && !is_system_library(file->dlpi_name))
      tracera_append_text(search->record->callers, sizeof search->record->callers, "%#lx %s\n",
                          (unsigned long)offset, path);
    free(path);
    return 1;
  }
  return 0;
}

static void spell_callers(struct record *record, const struct site *site) {
  /* A return address may belong to the line after the call. */
  for (int i = 0; i < site->traced; i++)
    dl_iterate_phdr(spell_if_inside,
                    &(struct address_search){(uintptr_t)site->callers[i] - 1, record});
}

/* A stream with two lines, the function and the place, for `offset` and for each call that was
 * inlined there. Null if no tool can be run. */
static FILE *ask_for_lines(char *path, char *offset, pid_t *child) {
  static char *const tools[] = {"llvm-addr2line-22", "llvm-addr2line", "addr2line"};
  int ends[2], error = 1;
  if (pipe2(ends, O_CLOEXEC))
    return NULL;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  /* The environment could send the tool to a server for debug info, or preload a profiler. */
  char *libraries = NULL;
  for (char **variable = environ; *variable; variable++)
    if (!strncmp(*variable, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")))
      libraries = *variable;
  for (size_t i = 0; error && i < sizeof tools / sizeof *tools; i++)
    error = posix_spawnp(child, tools[i], &actions, NULL,
                         (char *[]){tools[i], "-Cfie", path, offset, NULL}, (char *[]){libraries, NULL});
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  FILE *answer = error ? NULL : fdopen(ends[0], "r");
  if (!answer)
    close(ends[0]);
  return answer;
}

static bool read_line(FILE *answer, char **line, size_t *size) {
  if (getline(line, size, answer) <= 0)
    return false;
  (*line)[strcspn(*line, "\n")] = 0;
  return true;
}

struct caller_lines {
  char text[sizeof((struct record *)0)->callers];
  /* The line of the call itself, which the report has given already, until a place has been seen. */
  int own_line;
  bool has_places, is_at_main;
};

/* Code without lines is left out, such as the runtime's own. */
static void add_places(struct caller_lines *lines, char *path, char *offset) {
  pid_t child;
  FILE *answer = ask_for_lines(path, offset, &child);
  if (!answer)
    return;
  char *function = NULL, *place = NULL;
  size_t sizes[2] = {0};
  while (read_line(answer, &function, &sizes[0]) && read_line(answer, &place, &sizes[1])) {
    char *colon = strrchr(place, ':');
    int line = colon ? atoi(colon + 1) : 0;
    if (line <= 0)
      continue;
    *colon = 0;
    if (lines->has_places || line != lines->own_line)
      tracera_append_text(lines->text, sizeof lines->text, "    called from %s at %s:%d\n", function,
                          place, line);
    lines->has_places = true;
    lines->is_at_main = !strcmp(function, "main");
  }
  free(function);
  free(place);
  fclose(answer);
  waitpid(child, NULL, 0);
}

/* Rewrites the callers of `record` as the report prints them. If no line is known, as in a stripped
 * program, they stay addresses. */
static void name_callers(struct record *record) {
  struct caller_lines lines = {.own_line = record->line}, addresses = {0};
  for (char *offset = record->callers, *end; !lines.is_at_main && (end = strchr(offset, '\n'));
       offset = end + 1) {
    *end = 0;
    char *path = strchr(offset, ' ');
    if (!path)
      continue;
    *path++ = 0;
    add_places(&lines, path, offset);
    tracera_append_text(addresses.text, sizeof addresses.text, "    called from %s+%s\n", path, offset);
  }
  char *text = lines.has_places ? lines.text : addresses.text, *last_end = strrchr(text, '\n');
  *(last_end ? last_end + 1 : text) = 0;
  strcpy(record->callers, text);
}
