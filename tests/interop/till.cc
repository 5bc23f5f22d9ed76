// Answers each event "charge" with "charged", or with an error event if it is negative.
#include <piste/piste.h>

#include <string>
#include <utility>

#include "checkout.pb.h"

namespace {

using piste::examples::checkout::Amount;
using Charge = piste::Event<"charge", Amount>;
using Charged = piste::Event<"charged", Amount>;

class Till : public piste::StreamProcessor<Charge> {
 public:
  explicit Till(piste::EventTopic<Charged> answers) : answers_(std::move(answers)) {}

  absl::Status Process(const Charge& charge, piste::Context& context) override {
    if (charge.data.cents() < 0) return absl::InvalidArgumentError("negative");
    return context.Reply(answers_, Charged{charge.data});
  }

 private:
  piste::EventTopic<Charged> answers_;
};

}  // namespace

int main(int argc, char** argv) {
  piste::App app("till", argc, argv);
  const std::string files = app.Setting("files");
  const piste::Convention convention =
      files.empty() ? piste::MetaAndData(piste::Avro()) : piste::NameAsKey(piste::Avro(files));
  const auto input = app.Register(piste::Events<Charge>(app.Setting("input"), convention));
  const auto output = app.Register(piste::Events<Charged>(app.Setting("output"), convention));
  app.Stream<Till>("till", {input}, output).ErrorsTo(output);
  return app.Main();
}
