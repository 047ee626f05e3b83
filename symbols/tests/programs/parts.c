// gcc splits `guarded` after its first test, and then inlines the rest again.
// It inlines `descend` and `expanded` into themselves.
#include <stdio.h>

volatile int sink;

int guarded(int value) {
  if (value & 4095) return -1;
  for (int i = 0; i < value; i++) printf("%d %d\n", i, sink);
  printf("%d\n", value);
  return sink;
}

static inline int descend(int depth) { return depth < 2 ? sink : descend(depth - 1) * descend(depth - 2); }

#define DEFINE(name) \
  static inline int name(int depth) { return depth < 2 ? sink : name(depth - 1) + 3 * name(depth - 3); }
DEFINE(expanded)

int main(int count, char **arguments) { return descend(count) + expanded(count) + guarded(count) + !arguments; }
