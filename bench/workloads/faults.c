// build: cc -O1 -g faults.c -o faults
// usage: faults COUNT
// truth: takes COUNT page faults in `touch`, at 16 depths of `descend`.
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 256 };

__attribute__((noipa)) static void touch(volatile char *page) { *page = 1; }

__attribute__((noipa)) static void descend(int depth, char *page) { depth ? descend(depth - 1, page) : touch(page); }

int main(int argc, char **argv) {
  char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long fault = 0, count = atol(argv[argc - 1]); fault < count; fault++) {
    if (fault % PAGES == 0) madvise(pages, PAGES * PAGE, MADV_DONTNEED);
    descend(fault % 16, pages + fault % PAGES * PAGE);
  }
}
