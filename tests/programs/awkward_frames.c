// Works beneath a chain of frames that need whole CFI, then prints glibc's backtrace of the same
// place, as the addresses that each file is linked at. The tests build it in several ways.
#include "common.h"
#include <alloca.h>
#include <execinfo.h>
#include <link.h>

static int print_linked(struct dl_phdr_info *file, size_t size, void *address) {
  size_t linked = (size_t)address - file->dlpi_addr;
  for (int i = 0; i < file->dlpi_phnum; i++)
    if (file->dlpi_phdr[i].p_type == PT_LOAD && linked - file->dlpi_phdr[i].p_vaddr < file->dlpi_phdr[i].p_memsz)
      return printf("%zx\n", linked);
  return 0;
}

// Reads the clock all the time, and so runs through the PLT and the vDSO.
NAMED void leaf_work(void) {
  for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.15; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (int i = 0; i < 3000; i++) seconds(CLOCK_MONOTONIC);
  void *frames[64];
  for (int i = 1, count = backtrace(frames, 64); i < count; i++) dl_iterate_phdr(print_linked, frames[i]);
}

NAMED void on_signal(int signal) { leaf_work(); KEEP_FRAME; }

// Realigning a frame of unknown size takes DWARF expressions that read memory.
NAMED void realigned(int size) {
  volatile char aligned[64] __attribute__((aligned(64))), *dynamic = alloca(size);
  aligned[0] = dynamic[0] = 1;
  raise(SIGUSR1);
  CHECK(aligned[0] == dynamic[0]);
}

NAMED int compare(const void *one, const void *other) { realigned(*(const int *)one); return 0; }

int main(int argc, char **argv) {
  int sizes[] = {100 * argc, 100 * argc};
  signal(SIGUSR1, on_signal);
  qsort(sizes, 2, sizeof *sizes, compare);
  KEEP_FRAME;
}
