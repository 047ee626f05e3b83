// gcc splits `guarded` after its first test, and then inlines the rest again. It inlines `descend` into itself.
#include <stdio.h>

volatile int sink;

int guarded(int value) {
  if (value & 4095) return -1;
  for (int i = 0; i < value; i++) printf("%d %d\n", i, sink);
  printf("%d\n", value);
  return sink;
}

static inline int descend(int depth) { return depth < 2 ? sink : descend(depth - 1) * descend(depth - 2); }

int main(int count, char **arguments) { return descend(count) + guarded(count) + !arguments; }
