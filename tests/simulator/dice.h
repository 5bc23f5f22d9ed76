#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace piste::simulator {

// Chance that a seed repeats everywhere, which the standard's distributions do not promise. Roll
// once in an expression: compilers evaluate operands in different orders.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  template <class Number>
  Number Below(Number limit) {
    return static_cast<Number>(engine_() % static_cast<uint64_t>(limit));
  }
  int Between(int least, int most) { return least + Below(most - least + 1); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace piste::simulator
