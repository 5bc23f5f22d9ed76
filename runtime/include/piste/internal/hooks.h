// What runs round a processor's handlers.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <typeindex>
#include <vector>

namespace piste {
class Context;
class DropRepeats;
struct EventMeta;
}  // namespace piste

namespace piste::internal {

struct Hook {
  std::function<absl::Status(const EventMeta&, Context&)> run;
  // It runs only for these messages, or else for all but them.
  bool only;
  std::vector<std::type_index> messages;
};

struct Hooks;

class Hookable {
  friend struct Hooks;
  std::shared_ptr<Hooks> hooks_;
};

struct Hooks {
  // Null if it has none.
  static const Hooks* Of(const Hookable& owner) { return owner.hooks_.get(); }
  static Hooks& MutableOf(Hookable& owner);
  static void Share(const Hookable& from, Hookable& to) { to.hooks_ = from.hooks_; }

  // Stops at the first error. `meta` is null unless the message is an event.
  absl::Status Surround(std::type_index message, const EventMeta* meta, Context& context,
                        absl::FunctionRef<absl::Status()> handler) const;

  std::vector<Hook> before;
  std::vector<Hook> after;
  DropRepeats* repeats = nullptr;
};

}  // namespace piste::internal
