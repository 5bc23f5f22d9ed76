#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "errors.h"
#include "simulator/faults.h"
#include "simulator/simulation.h"

namespace piste::simulator {
namespace {

constexpr const char* kUsage = R"(Runs piste's engine through seeded faults, and checks its results.
  simulator --seed N               print the transcript of one seed
  simulator --seeds COUNT          run many; every kind of fault must hit
      --from N                     the first seed (1)
      --twice                      check instead that each seed replays exactly
      --plant BUG                  check instead that a planted bug gives wrong results:
                                   no_fence, no_start_record, position_outside_transaction,
                                   doubt_taken_as_failure or trust_stale_cache.
                                   It also goes with --seed
)";
constexpr uint64_t kFailuresShown = 10;

struct Request {
  uint64_t first = 1;
  uint64_t count = 0;
  bool transcript = false;
  bool twice = false;
  Adapters adapters = SoundAdapters();
};

bool ParseOption(const std::string& flag, const std::string& value, Request& request) {
  if (flag == "--seeds") return absl::SimpleAtoi(value, &request.count);
  if (flag == "--plant") {
    const std::optional<Adapters> planted = PlantedBug(value);
    if (planted) request.adapters = *planted;
    return planted.has_value();
  }
  request.transcript |= flag == "--seed";
  return (flag == "--seed" || flag == "--from") && absl::SimpleAtoi(value, &request.first);
}

std::optional<Request> Parse(const std::vector<std::string>& arguments) {
  Request request;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--twice") {
      request.twice = true;
      continue;
    }
    const std::string& option = arguments[i++];
    if (i == arguments.size() || !ParseOption(option, arguments[i], request)) return std::nullopt;
  }
  return request.transcript || request.count > 0 ? std::optional(request) : std::nullopt;
}

bool PrintTranscript(const Request& request) {
  Tally tally;
  std::string transcript;
  const absl::Status verdict = Simulate(request.first, request.adapters, tally, &transcript);
  fmt::print("{}seed {}: {}\n", transcript, request.first, Cause(verdict));
  return verdict.ok();
}

// A run that is not narrated must take the same course too, or a failing seed could not be read.
bool ReplaysExactly(const Request& request) {
  for (uint64_t seed = request.first; seed < request.first + request.count; ++seed) {
    Tally silent;
    Tally narrated;
    std::string first;
    std::string second;
    Simulate(seed, request.adapters, silent).IgnoreError();
    Simulate(seed, request.adapters, narrated, &first).IgnoreError();
    const bool same_course = silent == narrated;
    Simulate(seed, request.adapters, narrated, &second).IgnoreError();
    if (same_course && !first.empty() && first == second) continue;
    fmt::print("seed {} does not replay\n", seed);
    return false;
  }
  fmt::print("{} seeds replay exactly\n", request.count);
  return true;
}

bool CatchesBug(const Request& request) {
  uint64_t wrong = 0;
  uint64_t otherwise = 0;
  Tally tally;
  for (uint64_t seed = request.first; seed < request.first + request.count; ++seed) {
    const absl::Status verdict = Simulate(seed, request.adapters, tally);
    if (verdict.ok()) continue;
    if (!absl::IsDataLoss(verdict)) {
      ++otherwise;
    } else if (++wrong == 1) {
      fmt::print("seed {}: {}\n", seed, Cause(verdict));
    }
  }
  fmt::print("of {} seeds, {} gave wrong results, and {} stalled or stopped\n", request.count,
             wrong, otherwise);
  return wrong > 0;
}

bool PrintCoverage(Tally& tally) {
  std::vector<std::string_view> names(kSights.begin(), kSights.end());
  for (const Remark& remark : kRemarks) names.push_back(remark.name);
  for (const Fault& fault : Faults()) names.push_back(fault.name);
  bool complete = true;
  for (const std::string_view name : names) {
    fmt::print("{:>10}  {}{}\n", tally[name], name, tally[name] == 0 ? ": NEVER" : "");
    complete &= tally[name] > 0;
  }
  return complete;
}

bool KeepsGuarantee(const Request& request) {
  uint64_t failures = 0;
  Tally tally;
  for (uint64_t seed = request.first; seed < request.first + request.count; ++seed) {
    const absl::Status verdict = Simulate(seed, request.adapters, tally);
    if (!verdict.ok() && ++failures <= kFailuresShown) {
      fmt::print("simulator --seed {}: {}\n", seed, Cause(verdict));
    }
  }
  const bool covered = PrintCoverage(tally);
  fmt::print("{} of {} seeds failed\n", failures, request.count);
  return failures == 0 && covered;
}

bool Run(const Request& request) {
  if (request.transcript) return PrintTranscript(request);
  if (request.twice) return ReplaysExactly(request);
  return request.adapters == SoundAdapters() ? KeepsGuarantee(request) : CatchesBug(request);
}

}  // namespace
}  // namespace piste::simulator

int main(int argc, char** argv) {
  const auto request = piste::simulator::Parse({argv + 1, argv + argc});
  if (!request) fmt::print(stderr, "{}", piste::simulator::kUsage);
  return request && piste::simulator::Run(*request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
