#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <iostream>

namespace piste::bench {

// Times the whole process, from when it is made.
class Stopwatch {
 public:
  // As contestant.py's Cost.
  void PrintCost(int64_t records) const {
    const Stopwatch end;
    std::cout << R"({"records": )" << records << R"(, "seconds": )"
              << std::chrono::duration<double>(end.wall_ - wall_).count() << R"(, "cpu_seconds": )"
              << static_cast<double>(end.cpu_ - cpu_) / CLOCKS_PER_SEC << "}\n";
  }

 private:
  std::chrono::steady_clock::time_point wall_ = std::chrono::steady_clock::now();
  std::clock_t cpu_ = std::clock();
};

}  // namespace piste::bench
