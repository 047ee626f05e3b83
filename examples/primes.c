// Counts the primes below three million in two ways. The profile shows which is the slow one.
#include <stdio.h>
#include <stdlib.h>

enum { LIMIT = 3000000 };

static int is_prime(int number) {
  for (int divisor = 2; divisor * divisor <= number; divisor++)
    if (number % divisor == 0) return 0;
  return 1;
}

int by_division(void) {
  int count = 0;
  for (int number = 2; number < LIMIT; number++) count += is_prime(number);
  return count;
}

int by_sieve(void) {
  char *composite = calloc(LIMIT, 1);
  int count = 0;
  for (int number = 2; number < LIMIT; number++) {
    if (composite[number]) continue;
    count++;
    for (int multiple = 2 * number; multiple < LIMIT; multiple += number) composite[multiple] = 1;
  }
  free(composite);
  return count;
}

int main(void) {
  int sieved = by_sieve();
  printf("%d primes by sieve, %d by division\n", sieved, by_division());
}
