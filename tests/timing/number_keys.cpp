// Reads rounds of keys, each a count and then the keys, and prints the number that the table gives to each.
#include <iostream>

#include "timing/survivor_table.hpp"

int main() {
  timesep::SurvivorTable table;
  for (std::size_t count = 0; std::cin >> count;) {
    table.reset(count);
    for (std::uint64_t key = 0; count-- > 0 && std::cin >> key;) std::cout << table.number(key) << ' ';
  }
}
