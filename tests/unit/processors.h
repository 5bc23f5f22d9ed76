// The processors that most tests run.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include <piste/piste.h>

namespace piste::test {

// Publishes each key's running sum. A tombstone erases it.
class Sums : public StreamProcessor<int64_t, Deleted<int64_t>> {
 public:
  // Runs last, and gives the call's result.
  using Hook = std::function<absl::Status(int64_t, Context&)>;

  explicit Sums(Topic<int64_t> output, Hook hook = nullptr)
      : output_(std::move(output)), hook_(std::move(hook)) {}

  absl::Status Process(const int64_t& amount, Context& context) override {
    const absl::Status published =
        context.Publish(output_, context.key(), *sums_.Mutable(context.key()) += amount);
    return hook_ ? hook_(amount, context) : published;
  }

  absl::Status Process(const Deleted<int64_t>& tombstone, Context& context) override {
    sums_.Erase(context.key());
    return context.Publish(output_, context.key(), tombstone);
  }

 private:
  Table<int64_t> sums_{this, "sums"};
  Topic<int64_t> output_;
  Hook hook_;
};

// Publishes the sum of all records, which it keeps in a plain member. It fails on a negative
// amount, after adding it.
class Total : public StreamProcessor<int64_t> {
 public:
  struct Hooks {
    std::function<absl::Status(const Partition&)> restore;
    std::function<absl::Status(const Checkpoint&)> flush;
  };

  Total(Topic<int64_t> output, Hooks hooks)
      : output_(std::move(output)), hooks_(std::move(hooks)) {}

  absl::Status Restore(Partition& partition) override {
    total_ = saved_.Get();
    return hooks_.restore ? hooks_.restore(partition) : absl::OkStatus();
  }

  absl::Status Process(const int64_t& amount, Context& context) override {
    total_ += amount;
    const absl::Status published = context.Publish(output_, context.key(), total_);
    return amount < 0 ? absl::InvalidArgumentError("it is negative") : published;
  }

  absl::Status Flush(const Checkpoint& checkpoint) override {
    *saved_.Mutable() = total_;
    return hooks_.flush ? hooks_.flush(checkpoint) : absl::OkStatus();
  }

 private:
  int64_t total_ = 0;
  Value<int64_t> saved_{this, "total"};
  Topic<int64_t> output_;
  Hooks hooks_;
};

// Has no state, and copies its input.
class Copy : public StreamProcessor<int64_t> {
 public:
  explicit Copy(Topic<int64_t> output) : output_(std::move(output)) {}

  absl::Status Process(const int64_t& amount, Context& context) override {
    return context.Publish(output_, context.key(), amount);
  }

 private:
  Topic<int64_t> output_;
};

// The same, with many calls at once. The hook gives their results.
class SlowCopy : public ConcurrentProcessor<int64_t> {
 public:
  SlowCopy(Topic<int64_t> output, Sums::Hook hook)
      : output_(std::move(output)), hook_(std::move(hook)) {}

  absl::Status Process(const int64_t& amount, Context& context) const override {
    context.Publish(output_, context.key(), amount).IgnoreError();
    return hook_(amount, context);
  }

 private:
  Topic<int64_t> output_;
  Sums::Hook hook_;
};

}  // namespace piste::test
