#pragma once

#include <absl/status/status.h>

#include <deque>
#include <optional>

#include "engine/database/database_keeper.h"
#include "engine/detour/letter_reader.h"
#include "engine/task/caller.h"

namespace piste::engine {

// The parts of a task that a redrive or a replay works with.
struct TaskParts {
  const World& world;
  const Stream& stream;
  PartitionId id;
  Instance& instance;
  Inputs& inputs;
  Caller& caller;
  Timekeeper* time;          // Null if the processor has no use for it.
  DatabaseKeeper* database;  // Null unless it is a DatabaseProcessor.
};

// Gives a task the dead letters that `piste redrive` has asked for, as the records that they were.
// Its progress commits with the checkpoint, so each counts once.
class Redrive {
 public:
  // A letter, with where it came from: an input, or else timers or windows.
  struct Item {
    const Letter* letter;
    Inputs::Input* input = nullptr;
    internal::Expiry* expiry = nullptr;
  };

  explicit Redrive(const TaskParts& task);

  absl::Status Advance();
  // Whether any letter has yet to be taken.
  bool open() const { return reader_ && !reader_->done(); }
  bool finished() const { return !open() && taken_.empty(); }
  // Processes the next letter, if it has arrived. Gives whether it is done with.
  bool HandleNext(uint64_t uncut_records);

  // For letters that are processed later: Take takes the one that Peek showed, and Finish, called
  // in the same order, counts it as done.
  std::optional<Item> Peek();
  void Take();
  void Finish();

  // What is left, after the letters that are done.
  const stored::Redrive& left() const { return left_; }

 private:
  bool Call(const Item& item, uint64_t uncut_records);

  const TaskParts& task_;
  std::optional<LetterReader> reader_;
  // What will be left after each letter that has been taken.
  std::deque<stored::Redrive> taken_;
  stored::Redrive left_;
  uint64_t done_ = 0;
};

}  // namespace piste::engine
