// A heap of known shape. Between two snapshots, 10 books are replaced at their old addresses.
// build: c++ -g library.cpp -o library
#include <cstdlib>
#include <vector>

#include "collectorAPI.h"

struct Item {
  virtual ~Item() {}
};
struct Book : Item {
  char *text = nullptr;
};
struct Author : Item {};
struct Shelf : Item {
  Book *books[25];
  Author *author;
};
namespace chain {
template <int Kind> struct Link : Item {
  Link *next = nullptr;
};
}  // namespace chain

Shelf *shelves[4];
chain::Link<1> *list;
std::vector<int> numbers;

__attribute__((noinline)) Book *write() {
  Book *book = new Book;
  book->text = static_cast<char *>(malloc(100));
  return book;
}

// The author is shared, so no one shelf retains it.
__attribute__((noinline)) void stock() {
  Author *author = new Author;
  for (Shelf *&shelf : shelves) {
    shelf = new Shelf;
    shelf->author = author;
    for (Book *&book : shelf->books) book = write();
  }
  for (int i = 0; i < 1000; i++) {
    auto *link = new chain::Link<1>;
    link->next = list;
    list = link;
  }
  numbers.resize(500);
}

__attribute__((noinline)) void lose() {
  auto *volatile first = new chain::Link<2>;
  auto *volatile second = new chain::Link<2>;
  first->next = second;
  second->next = first;
}

__attribute__((noinline)) void replace() {
  for (int i = 0; i < 10; i++) {
    free(shelves[0]->books[i]->text);
    delete shelves[0]->books[i];
    shelves[0]->books[i] = write();
  }
}

// Leaves no stale pointer where the frames of a snapshot will lie.
__attribute__((noinline)) void scrub() {
  volatile char stack[1 << 16];
  for (volatile char &byte : stack) byte = 0;
}

int main() {
  lose();
  stock();
  scrub();
  collector_snapshot("before");
  replace();
  scrub();
  collector_snapshot("after");
}
