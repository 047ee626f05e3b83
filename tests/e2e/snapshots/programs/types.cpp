// Objects of known types, some of which are replaced between two snapshots.
// build: c++ -g -O2 $FLAGS types.cpp -o types
#include <cstdio>
#include <memory>
#include <vector>

#include "collectorAPI.h"

struct Shape {
  virtual ~Shape() {}
};
struct Named {
  virtual ~Named() {}
  const char *name = "a string constant";
};
namespace plane {
struct Circle : Shape {};
template <int Sides> struct Polygon : Shape, virtual Named {};
}  // namespace plane
namespace {
struct Hidden : Shape {};
}
struct Plain {
  const char *text = "no vtable";
};

Shape *volatile circles[30];
Named *volatile squares[20];
Shape *volatile hidden;
Plain *volatile plain;

int main() {
  for (auto &circle : circles) circle = new plane::Circle;
  for (auto &square : squares) square = new plane::Polygon<4>;
  hidden = new Hidden;
  plain = new Plain;
  static auto shared = std::make_shared<Plain>();
  static std::vector<Shape> row(5);
  collector_snapshot("before");
  for (int i = 0; i < 10; i++) {
    delete circles[i];
    circles[i] = new plane::Circle;
  }
  collector_snapshot(nullptr);
  puts("ok");
}
