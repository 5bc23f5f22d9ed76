// What the tests of views and joins run.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include <piste/piste.h>

namespace piste::test {

// Publishes each amount times its key's rate, or -1 if it has none.
class Convert : public StreamProcessor<int64_t> {
 public:
  struct Options {
    ViewScope scope = kCoPartitioned;
    std::function<void(const View<int64_t>&)> on_restore;
  };

  Convert(Topic<int64_t> output, Options options)
      : output_(std::move(output)), options_(std::move(options)) {}

  absl::Status Restore(Partition&) override {
    if (options_.on_restore) options_.on_restore(rates_);
    return absl::OkStatus();
  }

  absl::Status Process(const int64_t& amount, Context& context) override {
    const int64_t* rate = rates_.Find(context.key());
    return context.Publish(output_, context.key(), rate != nullptr ? amount * *rate : -1);
  }

 private:
  Topic<int64_t> output_;
  Options options_;
  View<int64_t> rates_{this, "rates", options_.scope};
};

// It reads "in", views "rates" and publishes to "out".
inline std::function<void(App&)> WithConvert(const Convert::Options& options = {}) {
  return [=](App& app) {
    app.Stream<Convert>("convert", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                        options);
  };
}

}  // namespace piste::test
