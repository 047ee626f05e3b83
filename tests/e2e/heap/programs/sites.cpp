// Allocates through libc, through a template, and in two other files of one name.
#include <cstdio>
#include <cstdlib>

extern "C" void *x(), *y();
template <class T> T *make() { return new T; }

namespace core {
void *load() { return malloc(33); }
}  // namespace core

int main() {
  static void *kept[] = {x(), y(), make<int>(), make<long>(), core::load()};
  static char *one, *other;
  asprintf(&one, "%d", 1);
  asprintf(&other, "%d", 12345);
  return !kept[0];
}
