#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace piste::engine {

// The memory that a process has for tables. Owned partitions come first, and standbys get what they
// leave. Any thread may use it.
class MemoryBudget {
 public:
  enum Rank { kOwned, kStandby };

  // What one partition's state takes.
  class Account {
   public:
    explicit Account(MemoryBudget& budget);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    // `resident` is the part of `bytes` that cannot spill.
    void Set(Rank rank, size_t bytes, size_t resident = 0);

    size_t bytes() const { return bytes_; }
    // How much of its rank's memory is in use, with 1 for all.
    double pressure() const;
    // What may be added before the pressure is that high.
    size_t RoomBelow(double pressure) const;
    // What it should give back. Only those that have more than an equal share are asked.
    size_t excess() const;
    // It has a part in what cannot spill, and that alone is more than its rank's memory.
    bool overrun_by_resident() const;

   private:
    MemoryBudget& budget_;
    Rank rank_ = kOwned;
    size_t bytes_ = 0;
    size_t resident_ = 0;
  };

  explicit MemoryBudget(size_t bytes) : bytes_(bytes) {}

  size_t used() const { return pools_[kOwned].bytes + pools_[kStandby].bytes + unspillable_; }

  // A view has changed its size. Tables make room for views, which cannot spill.
  void MoveUnspillable(size_t from, size_t to) { unspillable_ += to - from; }
  bool overrun_by_unspillable() const { return unspillable_ > MostUnspillable(); }

 private:
  struct Pool {
    std::atomic<size_t> bytes = 0;
    std::atomic<size_t> resident = 0;
    std::atomic<size_t> accounts = 0;
  };

  size_t LimitOf(Rank rank) const;
  size_t MostUnspillable() const;

  const size_t bytes_;
  std::array<Pool, 2> pools_;
  std::atomic<size_t> unspillable_ = 0;
};

}  // namespace piste::engine
