// Keeps N blocks alive: half in one linked list, half as leaves that a shuffled array shares with it.
// build: c++ -g -O2 many_blocks.cpp -o many_blocks
#include <algorithm>
#include <cstdlib>
#include <random>
#include <vector>

#include "collectorAPI.h"

struct Leaf {
  virtual ~Leaf() {}
};
struct Link {
  Link(Link *next) : next(next), leaf(new Leaf) {}
  virtual ~Link() {}
  Link *next;
  Leaf *leaf;
};

Link *head;
std::vector<Leaf *> leaves;

int main(int, char **arguments) {
  leaves.resize(atol(arguments[1]) / 2);
  for (Leaf *&leaf : leaves) leaf = (head = new Link(head))->leaf;
  std::shuffle(leaves.begin(), leaves.end(), std::mt19937(1));
  collector_snapshot("first");
  collector_snapshot("second");
}
