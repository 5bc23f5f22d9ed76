// Uses a generated message, the library and the test kit, and succeeds if they work together.
#include <piste/piste.h>
#include <piste/testing.h>

#include <iostream>

#include "tally.pb.h"

class Tallies : public piste::StreamProcessor<std::string> {
 public:
  absl::Status Process(const std::string& word, piste::Context&) override {
    Tally* tally = tallies_.Mutable(word);
    tally->set_count(tally->count() + 1);
    return absl::OkStatus();
  }

 private:
  piste::Table<Tally> tallies_{this, "tallies"};
};

int main() {
  piste::testing::TestApp app;
  const auto words = app.Register<std::string>("words");
  app.Stream<Tallies>("tallies", {words});
  for (const char* word : {"piste", "off", "piste"}) app.Send(words, "key", word);
  const absl::Status drained = app.Drain();
  const int64_t count = app.Rows<Tally>("tallies", "tallies")["piste"].count();
  std::cout << drained << ", counted " << count << '\n';
  return drained.ok() && count == 2 ? 0 : 1;
}
