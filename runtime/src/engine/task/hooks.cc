#include <piste/hooks.h>

#include <algorithm>
#include <stdexcept>

#include <piste/internal/wiring.h>

#include "errors.h"
#include "event_id.h"

namespace piste {

constexpr size_t kLongestKeptId = 256;

DropRepeats::DropRepeats(Processor* owner, std::string_view name, Ttl ttl)
    : seen_(owner, name, ttl) {
  if (std::exchange(internal::Hooks::MutableOf(*owner).repeats, this) != nullptr)
    throw std::invalid_argument("a processor can have only one DropRepeats");
}

bool DropRepeats::Admit(std::string_view id) {
  const std::string digest = id.size() > kLongestKeptId ? DerivedEventId({id}) : "";
  const std::string_view key = digest.empty() ? id : digest;
  if (seen_.Find(key) != nullptr) return false;
  seen_.Put(key, true);
  return true;
}

namespace internal {
namespace {

absl::Status RunEach(const std::vector<Hook>& hooks, std::type_index message, const EventMeta& meta,
                     Context& context) {
  for (const Hook& hook : hooks) {
    const bool named = std::ranges::count(hook.messages, message) > 0;
    if (named == hook.only) PISTE_RETURN_IF_ERROR(hook.run(meta, context));
  }
  return absl::OkStatus();
}

class HookedHandler final : public Handler {
 public:
  HookedHandler(const Hooks& hooks, std::type_index message, std::unique_ptr<Handler> inner)
      : hooks_(hooks), message_(message), inner_(std::move(inner)) {}

  absl::Status Decode(const Record& record) override { return inner_->Decode(record); }
  const void* message() const override { return inner_->message(); }
  absl::Status Process(Context& context) override {
    return hooks_.Surround(message_, nullptr, context, [&] { return inner_->Process(context); });
  }

 private:
  const Hooks& hooks_;
  const std::type_index message_;
  const std::unique_ptr<Handler> inner_;
};

}  // namespace

Hooks& Hooks::MutableOf(Hookable& owner) {
  if (owner.hooks_ == nullptr) owner.hooks_ = std::make_shared<Hooks>();
  return *owner.hooks_;
}

absl::Status Hooks::Surround(std::type_index message, const EventMeta* meta, Context& context,
                             absl::FunctionRef<absl::Status()> handler) const {
  static const EventMeta none;
  if (meta == nullptr) meta = &none;
  PISTE_RETURN_IF_ERROR(RunEach(before, message, *meta, context));
  PISTE_RETURN_IF_ERROR(handler());
  return RunEach(after, message, *meta, context);
}

std::unique_ptr<Handler> WithHooks(const Processor& processor, std::type_index message,
                                   std::unique_ptr<Handler> handler) {
  const Hooks* hooks = Hooks::Of(processor);
  if (hooks == nullptr) return handler;
  return std::make_unique<HookedHandler>(*hooks, message, std::move(handler));
}

}  // namespace internal
}  // namespace piste
