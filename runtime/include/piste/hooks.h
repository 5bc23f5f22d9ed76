// What runs round a processor's handlers. Declare these as its members:
//
//   piste::Before check_{this, &Billing::Check, piste::Except<Ping>()};
//   piste::After audit_{this, &Billing::Audit, piste::Only<Charge, Refund>()};
//   piste::DropRepeats repeats_{this, "seen", piste::Ttl{absl::Hours(1)}};
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <piste/concurrent.h>
#include <piste/event.h>
#include <piste/internal/hooks.h>
#include <piste/state.h>

namespace piste {

namespace internal {

template <bool kOnly, class... Messages>
struct HookFilter {};

template <class T>
inline constexpr bool kIsDeleted = false;
template <class T>
inline constexpr bool kIsDeleted<Deleted<T>> = true;

template <std::vector<Hook> Hooks::*kList>
class HookMember {
 public:
  // `run` is a member function or a lambda: absl::Status(const EventMeta&, Context&).
  template <class P, class Run, bool kOnly = false, class... Messages>
  HookMember(P* owner, Run run, HookFilter<kOnly, Messages...> /*filter*/ = {}) {
    static_assert((std::derived_from<P, Handles<Messages>> && ...),
                  "Only<...> or Except<...> names what this processor does not list");
    static_assert(!(kIsDeleted<Messages> || ...), "For a hook, a T stands for Deleted<T> too");
    Hook hook{nullptr, kOnly, {typeid(Messages)...}};
    if constexpr (std::is_member_function_pointer_v<Run>) {
      static_assert(!std::derived_from<P, StatelessProcessor> ||
                        std::is_invocable_v<Run, const P*, const EventMeta&, Context&>,
                    "A ConcurrentProcessor's hooks run on many threads, so declare them const");
      hook.run = std::bind_front(run, owner);
    } else {
      hook.run = std::move(run);
    }
    (Hooks::MutableOf(*owner).*kList).push_back(std::move(hook));
  }
  HookMember(const HookMember&) = delete;
  HookMember& operator=(const HookMember&) = delete;
};

}  // namespace internal

// Hooks run in the order of their declarations, as part of the handler's call: if one fails, the
// rest is left out and the record fails. For what is no event, the EventMeta is empty.
using Before = internal::HookMember<&internal::Hooks::before>;
using After = internal::HookMember<&internal::Hooks::after>;

template <class... Messages>
using Only = internal::HookFilter<true, Messages...>;
template <class... Messages>
using Except = internal::HookFilter<false, Messages...>;

// Drops an event if this partition has handled its id within the TTL. The ids are a Table.
class DropRepeats {
 public:
  DropRepeats(Processor* owner, std::string_view name, Ttl ttl);

  // For piste's own use. Notes the id, and gives whether it is new.
  bool Admit(std::string_view id);

 private:
  Table<bool> seen_;
};

}  // namespace piste
