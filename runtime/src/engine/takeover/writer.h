#pragma once

#include <absl/status/status.h>

#include <string>

#include "engine/world.h"

namespace piste::engine {

// A worker's transactional id. Each is initialised once, and fenced before the next is opened.
class Writer {
 public:
  explicit Writer(const World& world) : world_(world) {}

  // Goes on with any fencing and, if a writer is `wanted`, with opening one. After an error the
  // next call tries again.
  absl::Status Advance(bool wanted);
  // Gives the writer up, for good.
  void Retire();

  bool ready() const { return !id_.empty() && !opening_.asked(); }
  bool retiring() const { return !retiring_.empty(); }
  const std::string& id() const { return id_; }
  // Whether `writer` is this one, or its predecessor, which is known to be fenced.
  bool Accounts(const std::string& writer) const { return writer == id_ || writer == fenced_; }

 private:
  const World& world_;
  std::string id_;
  std::string retiring_;
  std::string fenced_;
  Reply<> opening_;
  Reply<> fencing_;
};

}  // namespace piste::engine
