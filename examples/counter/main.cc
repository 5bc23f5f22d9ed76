// State in a plain member: Flush saves it, and Restore brings it back.
#include <piste/piste.h>

#include <iostream>

#include "count.pb.h"

using piste::examples::Count;

class Counter : public piste::StreamProcessor<Count> {
 public:
  absl::Status Restore(piste::Partition&) override {
    total_ = saved_.Get();
    return absl::OkStatus();
  }

  absl::Status Process(const Count& count, piste::Context&) override {
    total_ += count.count();
    return absl::OkStatus();
  }

  absl::Status Flush(const piste::Checkpoint& checkpoint) override {
    *saved_.Mutable() = total_;
    // This is outside Kafka, so after a crash the same total may be printed again.
    std::cout << "partition " << checkpoint.partition().number() << " total " << total_ << '\n'
              << std::flush;
    return absl::OkStatus();
  }

 private:
  int64_t total_ = 0;
  piste::Value<int64_t> saved_{this, "total"};
};

int main(int argc, char** argv) {
  piste::App app("counter", argc, argv);
  app.Stream<Counter>("counter", {app.Register<Count>(app.Setting("input", "counts"))});
  return app.Main();
}
